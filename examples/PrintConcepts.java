import java.io.InputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.uima.UIMAFramework;
import org.apache.uima.cas.ArrayFS;
import org.apache.uima.cas.CAS;
import org.apache.uima.cas.FeatureStructure;
import org.apache.uima.cas.Type;
import org.apache.uima.cas.impl.XmiCasDeserializer;
import org.apache.uima.cas.text.AnnotationFS;
import org.apache.uima.util.CasCreationUtils;
import org.apache.uima.util.XMLInputSource;

/**
 * Loads a folder of XMI strictly, as cTAKES does, and prints each mention's concepts.
 *
 * <pre>java -cp uimaj-core.jar PrintConcepts.java TYPESYSTEM.xml FOLDER</pre>
 */
public class PrintConcepts {
  static final String IDENTIFIED = "org.apache.ctakes.typesystem.type.textsem.IdentifiedAnnotation";
  static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  public static void main(String[] args) throws Exception {
    if (args.length != 2) {
      System.err.println("Usage: PrintConcepts TYPESYSTEM.xml FOLDER");
      System.exit(2);
    }
    var types = UIMAFramework.getXMLParser().parseTypeSystemDescription(new XMLInputSource(args[0]));
    CAS cas = CasCreationUtils.createCas(types, null, null);
    Path folder = Path.of(args[1]);
    try (Stream<Path> tree = Files.walk(folder)) {
      for (Path file : tree.filter(PrintConcepts::isDocument).sorted().toArray(Path[]::new)) {
        cas.reset();
        try (InputStream xmi = Files.newInputStream(file)) {
          XmiCasDeserializer.deserialize(xmi, cas, /* lenient= */ false);
        }
        for (Iterator<CAS> views = cas.getViewIterator(); views.hasNext(); ) {
          printMentions(folder.relativize(file), views.next());
        }
      }
    }
  }

  static boolean isDocument(Path file) {
    return Files.isRegularFile(file) && !file.getFileName().toString().startsWith(".");
  }

  static void printMentions(Path file, CAS view) {
    Type identified = view.getTypeSystem().getType(IDENTIFIED);
    var conceptArr = identified.getFeatureByBaseName("ontologyConceptArr");
    for (AnnotationFS mention : view.getAnnotationIndex(identified)) {
      String type = mention.getType().getShortName();
      ArrayFS concepts = (ArrayFS) mention.getFeatureValue(conceptArr);
      if (concepts == null && !type.endsWith("Mention")) {
        continue; // a date, a numeral or a modifier
      }
      // A concept has an element for each of its TUIs and source codes, but gets one line.
      Set<String> lines = new LinkedHashSet<>();
      for (int i = 0; concepts != null && i < concepts.size(); i++) {
        lines.add(describe(concepts.get(i)));
      }
      String text = mention.getCoveredText().replaceAll("\\s+", " ");
      for (String line : lines.isEmpty() ? Set.of("-") : lines) {
        OUT.println(String.join("\t", file.toString(), type, text, line));
      }
    }
  }

  static String describe(FeatureStructure concept) {
    String id = value(concept, "cui").isEmpty() ? value(concept, "code") : value(concept, "cui");
    return String.join("\t", id, value(concept, "preferredText"), value(concept, "score"));
  }

  static String value(FeatureStructure concept, String name) {
    var feature = concept.getType().getFeatureByBaseName(name);
    String value = feature == null ? null : concept.getFeatureValueAsString(feature);
    return value == null ? "" : value;
  }
}
