package mcnuima.ctakes;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import org.apache.ctakes.dictionary.lookup2.concept.AbstractConceptFactory;
import org.apache.ctakes.dictionary.lookup2.concept.Concept;
import org.apache.ctakes.dictionary.lookup2.concept.DefaultConcept;
import org.apache.ctakes.dictionary.lookup2.dictionary.AbstractRareWordDictionary;
import org.apache.ctakes.dictionary.lookup2.dictionary.MemRareWordDictionary;
import org.apache.ctakes.dictionary.lookup2.dictionary.RareWordTermMapCreator;
import org.apache.ctakes.dictionary.lookup2.dictionary.RareWordTermMapCreator.CuiTerm;
import org.apache.ctakes.dictionary.lookup2.term.RareWordTerm;
import org.apache.uima.UimaContext;

/**
 * Gives a vocabulary to cTAKES's fast lookup, which tokenizes, indexes and matches its names.
 *
 * <p>The lookup packs a CUI into a number, which other ids do not survive. So it is given each
 * entry's position as the CUI, and gets the real id only with the concept.
 */
public final class Lookup {
  /** Static, since cTAKES itself constructs the classes below, from lookup.xml. */
  static List<Entry> entries;

  /** The names, indexed by their rarest word. */
  public static final class Terms extends AbstractRareWordDictionary {
    private final MemRareWordDictionary index;

    public Terms(String name, UimaContext context, Properties properties) throws InputException {
      super(name);
      if (entries == null) {
        throw new InputException("FindMentions needs --dictionary or --model.");
      }
      List<CuiTerm> terms = new ArrayList<>();
      for (int position = 0; position < entries.size(); position++) {
        String cui = String.format("C%07d", position);
        for (String text : entries.get(position).names) {
          if (!text.isBlank()) {
            terms.add(new CuiTerm(cui, text.strip().toLowerCase(Locale.ROOT)));
          }
        }
      }
      index = new MemRareWordDictionary(name, RareWordTermMapCreator.createRareWordTermMap(terms));
    }

    @Override
    public Collection<RareWordTerm> getRareWordHits(String word) {
      return index.getRareWordHits(word);
    }
  }

  /** The concept at each position. */
  public static final class Concepts extends AbstractConceptFactory {
    public Concepts(String name, UimaContext context, Properties properties) {
      super(name);
    }

    @Override
    public Concept createConcept(Long position) {
      Entry entry = entries.get(position.intValue());
      return new DefaultConcept(entry.id, entry.preferredName, entry.codes);
    }
  }
}
