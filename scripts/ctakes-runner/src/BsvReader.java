package mcnuima.ctakes;

import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.ctakes.dictionary.lookup2.concept.Concept;

/**
 * Reads a cTAKES custom dictionary: `cui|text`, `cui|tui|text` or `cui|tui|text|preferred`.
 *
 * <p>cTAKES's own reader keeps only the last TUI of a concept, and takes the text of a two-field
 * row for a TUI.
 */
final class BsvReader {
  private static final Pattern CUI = Pattern.compile("[Cc]?0*([0-9]{1,7})");
  /** As in 15967, C0015967, R50.9 and LOINC:2345-7, and unlike what a spreadsheet makes of ids. */
  private static final Pattern ID =
      Pattern.compile("[0-9]+|[A-Za-z][\\w.]*[0-9][\\w.]*|[A-Za-z][\\w.-]*:[^\\s,;]+");
  private static final Pattern TUI = Pattern.compile("[Tt]?([0-9]{1,3})");

  static List<Entry> read(Path file) throws IOException {
    Map<String, Entry> entries = new LinkedHashMap<>();
    int number = 0;
    for (String line : lines(file)) {
      number++;
      String[] fields = line.strip().split("\\s*\\|\\s*");
      if (line.matches("[|\\s]*|\\s*(#|//).*") || fields[0].equalsIgnoreCase("cui")) {
        continue;
      }
      try {
        addRow(entries, fields);
      } catch (InputException fault) {
        throw new InputException("%s, line %,d: %s", file, number, fault.getMessage());
      }
    }
    return new ArrayList<>(entries.values());
  }

  private static void addRow(Map<String, Entry> entries, String[] fields) throws InputException {
    if (fields.length < 2 || fields.length > 4 || fields[0].isEmpty()) {
      throw new InputException("needs 2 to 4 fields, as in cui|tui|text|preferred.");
    }
    if (!ID.matcher(fields[0]).matches()) {
      throw new InputException(
          "'%s' is not a CUI, such as C0015967 or 15967. If it is a real code, give it a prefix, "
              + "as in LOINC:2345-7.",
          fields[0]);
    }
    Matcher cui = CUI.matcher(fields[0]);
    String id = cui.matches() ? String.format("C%07d", Integer.parseInt(cui.group(1))) : fields[0];
    Entry entry = entries.computeIfAbsent(id, Entry::new);
    String name = fields[fields.length == 2 ? 1 : 2];
    entry.names.add(name);
    // The lookup drops a concept that has neither a TUI nor a preferred name.
    if (fields.length == 4 || entry.preferredName.isEmpty()) {
      entry.preferredName = fields.length == 4 ? fields[3] : name;
    }
    if (fields.length > 2 && !fields[1].isEmpty()) {
      for (String text : fields[1].split("[,\\s]+")) {
        String tui = parseTui(text);
        if (!tui.equals("T000")) { // which means unknown
          entry.codes.placeValue(Concept.TUI, tui);
        }
      }
    }
  }

  static String parseTui(String text) throws InputException {
    Matcher tui = TUI.matcher(text);
    if (!tui.matches()) {
      throw new InputException("'%s' is not a TUI, such as T047 or 47.", text);
    }
    return String.format("T%03d", Integer.parseInt(tui.group(1)));
  }

  private static List<String> lines(Path file) throws IOException {
    if (!Files.isRegularFile(file)) {
      throw new InputException("%s: is not a file.", file);
    }
    try {
      return Files.readString(file).replace("\uFEFF", "").lines().toList();
    } catch (CharacterCodingException fault) {
      throw new InputException("%s: is not UTF-8 text. Save it as UTF-8, uncompressed.", file);
    }
  }
}
