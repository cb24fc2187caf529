import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import org.apache.uima.UIMAFramework;
import org.apache.uima.cas.ArrayFS;
import org.apache.uima.cas.CAS;
import org.apache.uima.cas.FeatureStructure;
import org.apache.uima.cas.impl.XmiCasDeserializer;
import org.apache.uima.cas.text.AnnotationFS;
import org.apache.uima.util.CasCreationUtils;
import org.apache.uima.util.XMLInputSource;

/**
 * Loads a folder strictly, and prints a line of name=value for each annotation of a type.
 * Usage: PrintAnnotations TYPESYSTEM FOLDER TYPE
 */
public class PrintAnnotations {
  static final PrintStream OUT = new PrintStream(System.out, false, UTF_8);

  public static void main(String[] args) throws Exception {
    var types = UIMAFramework.getXMLParser().parseTypeSystemDescription(new XMLInputSource(args[0]));
    CAS cas = CasCreationUtils.createCas(types, null, null);
    for (Path file : Files.list(Path.of(args[1])).sorted().toArray(Path[]::new)) {
      if (file.getFileName().toString().startsWith(".")) {
        continue;
      }
      cas.reset();
      try (var xmi = Files.newInputStream(file)) {
        XmiCasDeserializer.deserialize(xmi, cas, /* lenient= */ false);
      }
      for (var views = cas.getViewIterator(); views.hasNext(); ) {
        CAS view = views.next();
        for (AnnotationFS found : view.getAnnotationIndex(cas.getTypeSystem().getType(args[2]))) {
          var hash = MessageDigest.getInstance("SHA-256").digest(view.getDocumentText().getBytes(UTF_8));
          OUT.printf("file=%s\tdocument=%064x", file.getFileName(), new BigInteger(1, hash));
          print("view", view.getViewName());
          print("text", found.getCoveredText());
          printFeatures("", found);
          OUT.print("\n");
        }
      }
    }
    OUT.flush();
  }

  static void printFeatures(String prefix, FeatureStructure structure) {
    for (var feature : structure.getType().getFeatures()) {
      String name = prefix + feature.getShortName();
      if (feature.getRange().isPrimitive()) {
        print(name, structure.getFeatureValueAsString(feature));
      } else if (structure.getFeatureValue(feature) instanceof AnnotationFS) {
        print(name, structure.getFeatureValue(feature).getType().getShortName());
      } else if (structure.getFeatureValue(feature) instanceof ArrayFS) {
        var array = (ArrayFS) structure.getFeatureValue(feature);
        for (int i = 0; i < array.size(); i++) {
          printFeatures(name + "." + i + ".", array.get(i));
        }
      }
    }
  }

  static void print(String name, String value) {
    if (value != null) {
      OUT.print("\t" + name + "=" + value.replaceAll("\\s+", " "));
    }
  }
}
