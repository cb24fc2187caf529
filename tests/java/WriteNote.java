import java.nio.file.Files;
import java.nio.file.Path;
import javax.xml.transform.OutputKeys;
import org.apache.uima.UIMAFramework;
import org.apache.uima.cas.impl.XmiCasSerializer;
import org.apache.uima.util.CasCreationUtils;
import org.apache.uima.util.XMLInputSource;
import org.apache.uima.util.XMLSerializer;

/**
 * Has UIMA write a note whose last five characters are a mention.
 * Usage: WriteNote TYPESYSTEM TEXT XMI XML_VERSION
 */
public class WriteNote {
  public static void main(String[] args) throws Exception {
    var types = UIMAFramework.getXMLParser().parseTypeSystemDescription(new XMLInputSource(args[0]));
    var cas = CasCreationUtils.createCas(types, null, null);
    String text = Files.readString(Path.of(args[1]));
    cas.setDocumentText(text);
    var lab = cas.getTypeSystem().getType("org.apache.ctakes.typesystem.type.textsem.LabMention");
    cas.addFsToIndexes(cas.createAnnotation(lab, text.length() - 5, text.length()));
    try (var out = Files.newOutputStream(Path.of(args[2]))) {
      var xml = new XMLSerializer(out, false);
      xml.setOutputProperty(OutputKeys.VERSION, args[3]);
      new XmiCasSerializer(cas.getTypeSystem()).serialize(cas, xml.getContentHandler());
    }
  }
}
