package mcnuima.ctakes;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.NoSuchAlgorithmException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import org.apache.ctakes.dictionary.lookup2.concept.Concept;

/** Reads the vocabulary of an mcn-uima model, which holds a JSON record for each concept. */
final class ModelReader {
  private static final String CUI = "C[0-9]{7}";
  /** The coding scheme under which a concept without a CUI lists its possible ones. */
  private static final String UMLS = "UMLS";

  static List<Entry> read(Path model) throws IOException {
    Path file = model.resolve("concepts.sqlite");
    if (!Files.isRegularFile(file)) {
      throw new InputException("%s: is not a model folder, since it has no concepts.sqlite.", model);
    }
    verify(file, model.resolve("manifest.json"));
    String url = "jdbc:sqlite:" + file.toUri() + "?mode=ro&immutable=1";
    try (Connection database = DriverManager.getConnection(url)) {
      List<Entry> entries = new ArrayList<>();
      ResultSet rows = database.createStatement().executeQuery(
          "SELECT record ->> 'id', record ->> 'name' FROM concepts ORDER BY position");
      while (rows.next()) {
        Entry entry = new Entry(rows.getString(1));
        entry.preferredName = rows.getString(2);
        entry.names.add(entry.preferredName);
        entries.add(entry);
      }
      for (rows = items(database, "synonyms", "value"); rows.next(); ) {
        entries.get(rows.getInt(1)).names.add(rows.getString(2));
      }
      for (rows = items(database, "tuis", "value"); rows.next(); ) {
        entries.get(rows.getInt(1)).codes.placeValue(Concept.TUI, rows.getString(2));
      }
      for (rows = items(database, "codes", "value ->> 0, value ->> 1"); rows.next(); ) {
        entries.get(rows.getInt(1)).codes.placeValue(rows.getString(2), rows.getString(3));
      }
      return entries.stream().flatMap(entry -> byPossibleCui(entry).stream()).toList();
    } catch (SQLException fault) {
      throw new InputException("%s: cannot be read: %s", file, fault.getMessage());
    }
  }

  /** Checks the file against its checksum in the manifest. Formats 1 and 2 have none. */
  private static void verify(Path file, Path manifest) throws IOException {
    try (Connection json = DriverManager.getConnection("jdbc:sqlite::memory:")) {
      PreparedStatement query = json.prepareStatement(
          "SELECT text ->> 'format_version', text ->> '$.checksums.\"concepts.sqlite\"' "
              + "FROM (SELECT ? AS text)");
      query.setString(1, Files.readString(manifest).replace("\uFEFF", ""));
      ResultSet fields = query.executeQuery();
      fields.next();
      String checksum = fields.getString(2);
      if (checksum == null ? fields.getInt(1) >= 3 : !Checksums.matches(file, checksum)) {
        throw new InputException("%s: is not as it was written. Copy or build it again.", file);
      }
    } catch (SQLException | NoSuchAlgorithmException fault) {
      throw new InputException("%s: cannot be read: %s", manifest, fault.getMessage());
    }
  }

  /** An ontology term with several CUIs becomes an entry for each. Any other entry stays. */
  private static List<Entry> byPossibleCui(Entry term) {
    if (term.id.matches(CUI) || !term.codes.containsKey(UMLS)) {
      return List.of(term);
    }
    List<Entry> entries = new ArrayList<>();
    for (String cui : new TreeSet<>(term.codes.remove(UMLS))) {
      Entry entry = new Entry(cui);
      entry.preferredName = term.preferredName;
      entry.names.addAll(term.names);
      term.codes.forEach(entry.codes::addAllValues);
      entries.add(entry);
    }
    return entries;
  }

  /** A row for each item of a list in the records: its concept's position, then the columns. */
  private static ResultSet items(Connection database, String list, String columns)
      throws SQLException {
    return database.createStatement().executeQuery(
        "SELECT position, %s FROM concepts, json_each(record, '$.%s')".formatted(columns, list));
  }
}
