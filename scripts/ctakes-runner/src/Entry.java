package mcnuima.ctakes;

import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.ctakes.core.util.collection.HashSetMap;
import org.apache.ctakes.dictionary.lookup2.concept.Concept;

/** A concept of the vocabulary, with the names by which the lookup finds it. */
final class Entry {
  final String id;
  final Set<String> names = new LinkedHashSet<>();
  /** Codes by coding scheme. cTAKES keeps TUIs among them, under {@link Concept#TUI}. */
  final HashSetMap<String, String> codes = new HashSetMap<>();
  String preferredName = "";

  Entry(String id) {
    this.id = id;
  }
}
