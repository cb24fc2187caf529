-- Rows for OMOP CDM 5.4 NOTE_NLP, from mcn-uima. This file holds text from patients' notes.
-- Run it with psql -f, with the CDM's schema on the search path.
\set ON_ERROR_STOP on
-- An error's details would quote a row.
\set VERBOSITY terse
SET client_encoding = 'UTF8';
BEGIN;

CREATE TEMP TABLE mcn_notes (note_id integer PRIMARY KEY) ON COMMIT DROP;
COPY mcn_notes FROM stdin;
\.

CREATE TEMP TABLE mcn_rows (LIKE note_nlp) ON COMMIT DROP;
COPY mcn_rows (note_nlp_id, note_id, section_concept_id, snippet, "offset", lexical_variant,
  note_nlp_concept_id, note_nlp_source_concept_id, nlp_system, nlp_date, nlp_datetime,
  term_exists, term_temporal, term_modifiers) FROM stdin;
\.
ANALYZE mcn_notes, mcn_rows;

-- Readers go on. Other loads wait, so that no id is given twice.
LOCK TABLE note_nlp IN SHARE ROW EXCLUSIVE MODE;
SELECT coalesce(max(note_nlp_id), 0) AS mcn_last_id FROM note_nlp \gset

-- A note whose rows are the same keeps them, or nightly loads would use up the integer ids.
CREATE TEMP TABLE mcn_changed ON COMMIT DROP AS
SELECT DISTINCT note_id
FROM (
  SELECT 1 AS side, * FROM mcn_rows
  UNION ALL
  SELECT -1, * FROM note_nlp
  WHERE nlp_system LIKE 'mcn-uima %' AND note_id IN (TABLE mcn_notes)
) AS both_sides
GROUP BY note_id, section_concept_id, "offset", lexical_variant, note_nlp_concept_id,
  note_nlp_source_concept_id, nlp_system, term_exists, term_temporal, term_modifiers
HAVING sum(side) <> 0;

DELETE FROM note_nlp WHERE nlp_system LIKE 'mcn-uima %' AND note_id IN (TABLE mcn_changed);

INSERT INTO note_nlp (note_nlp_id, note_id, section_concept_id, "offset", lexical_variant,
  note_nlp_concept_id, note_nlp_source_concept_id, nlp_system, nlp_date, term_exists,
  term_temporal, term_modifiers)
SELECT :mcn_last_id + row_number() OVER (ORDER BY note_nlp_id), note_id, section_concept_id,
  "offset", lexical_variant, note_nlp_concept_id, note_nlp_source_concept_id, nlp_system, nlp_date,
  term_exists, term_temporal, term_modifiers
FROM mcn_rows WHERE note_id IN (TABLE mcn_changed);

COMMIT;
