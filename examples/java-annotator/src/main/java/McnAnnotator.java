import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URL;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Scanner;
import javax.xml.transform.OutputKeys;
import org.apache.uima.UIMAFramework;
import org.apache.uima.UimaContext;
import org.apache.uima.analysis_component.CasAnnotator_ImplBase;
import org.apache.uima.analysis_engine.AnalysisEngineProcessException;
import org.apache.uima.cas.ArrayFS;
import org.apache.uima.cas.CAS;
import org.apache.uima.cas.Feature;
import org.apache.uima.cas.FeatureStructure;
import org.apache.uima.cas.TypeSystem;
import org.apache.uima.cas.impl.XmiCasDeserializer;
import org.apache.uima.cas.impl.XmiCasSerializer;
import org.apache.uima.cas.impl.XmiSerializationSharedData;
import org.apache.uima.resource.ResourceInitializationException;
import org.apache.uima.util.CasCopier;
import org.apache.uima.util.CasCreationUtils;
import org.apache.uima.util.XMLSerializer;
import org.xml.sax.SAXException;

/**
 * Sends the CAS to `mcn-uima serve`, and gives its cTAKES mentions the concepts that come back.
 *
 * <p>Only `ontologyConceptArr` is written, so every reference into the CAS stays valid. The
 * parameter `ServerUrl` is the server's address, and MCN_UIMA_TOKEN holds its token, if it has one.
 */
public class McnAnnotator extends CasAnnotator_ImplBase {
  static final String CONCEPTS =
      "org.apache.ctakes.typesystem.type.textsem.IdentifiedAnnotation:ontologyConceptArr";
  static final int TRIES = 60;

  /** Has its cause's message, since cTAKES prints only the outermost one. */
  private static class Failure extends AnalysisEngineProcessException {
    Failure(Exception cause) {
      super(cause);
    }

    @Override
    public String getLocalizedMessage(Locale locale) {
      return getCause().getMessage();
    }
  }

  private String server;
  private Feature concepts;
  private CAS reply;

  @Override
  public void initialize(UimaContext context) throws ResourceInitializationException {
    super.initialize(context);
    String given = (String) context.getConfigParameterValue("ServerUrl");
    server = given == null ? "http://127.0.0.1:8000" : given.replaceAll("/+$", "");
  }

  @Override
  public void typeSystemInit(TypeSystem types) throws AnalysisEngineProcessException {
    concepts = types.getFeatureByFullName(CONCEPTS);
    if (concepts == null) {
      throw new Failure(new Exception("The type system lacks " + CONCEPTS));
    }
    try {
      reply = CasCreationUtils.createCas(types, null, null, null);
    } catch (ResourceInitializationException e) {
      throw new AnalysisEngineProcessException(e);
    }
  }

  @Override
  public void process(CAS cas) throws AnalysisEngineProcessException {
    XmiSerializationSharedData sent = new XmiSerializationSharedData();
    XmiSerializationSharedData received = new XmiSerializationSharedData();
    try (InputStream answer = post(toXmi(cas, sent))) {
      // Reading the reply into the pipeline's own CAS would reset that, and void all references.
      XmiCasDeserializer.deserialize(answer, reply, /* lenient= */ false, received);
    } catch (IOException | SAXException | InterruptedException e) {
      throw new Failure(e);
    }
    // What kept its xmi:id, from the reply's copy to the pipeline's own.
    Map<FeatureStructure, FeatureStructure> originals = new HashMap<>();
    for (int id = 1; id <= sent.getMaxXmiId(); id++) {
      FeatureStructure theirs = withXmiId(id, reply, received), ours = withXmiId(id, cas, sent);
      if (theirs != null && ours != null && theirs.getType() == ours.getType()) {
        originals.put(theirs, ours);
      }
    }
    copyConcepts(originals, cas);
  }

  /** The structure with this xmi:id, or null. UIMA 2 and 3 share no method for that. */
  private static FeatureStructure withXmiId(int id, CAS cas, XmiSerializationSharedData ids)
      throws AnalysisEngineProcessException {
    if (UIMAFramework.getMajorVersion() < 3) {
      int address = ids.getFsAddrForXmiId(id);
      return address > 0 ? cas.getLowLevelCAS().ll_getFSForRef(address) : null;
    }
    try {
      return (FeatureStructure) ids.getClass().getMethod("getFsForXmiId", int.class).invoke(ids, id);
    } catch (ReflectiveOperationException e) {
      throw new AnalysisEngineProcessException(e);
    }
  }

  private void copyConcepts(Map<FeatureStructure, FeatureStructure> originals, CAS cas) {
    CasCopier copier = new CasCopier(reply, cas);
    originals.forEach((theirs, ours) -> {
      if (cas.getTypeSystem().subsumes(concepts.getDomain(), ours.getType())) {
        FeatureStructure[] wanted = conceptsOf(theirs);
        for (int i = 0; i < wanted.length; i++) {
          boolean isNew = wanted[i] != null && !originals.containsKey(wanted[i]);
          wanted[i] = isNew ? copier.copyFs(wanted[i]) : originals.get(wanted[i]);
        }
        if (!Arrays.equals(wanted, conceptsOf(ours))) {
          ArrayFS array = cas.createArrayFS(wanted.length); // mentions may share the old one
          array.copyFromArray(wanted, 0, 0, wanted.length);
          ours.setFeatureValue(concepts, array);
        }
      }
    });
  }

  private FeatureStructure[] conceptsOf(FeatureStructure mention) {
    ArrayFS array = (ArrayFS) mention.getFeatureValue(concepts);
    return array == null ? new FeatureStructure[0] : array.toArray();
  }

  private static byte[] toXmi(CAS cas, XmiSerializationSharedData ids) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    XMLSerializer xml = new XMLSerializer(bytes, false);
    xml.setOutputProperty(OutputKeys.VERSION, "1.1"); // 1.0 cannot hold a form feed
    try {
      new XmiCasSerializer(cas.getTypeSystem()).serialize(cas, xml.getContentHandler(), null, ids);
    } catch (SAXException quotesTheNote) {
      throw new IOException("The CAS cannot be written as XML. Does its text hold a NUL?");
    }
    return bytes.toByteArray();
  }

  private InputStream post(byte[] xmi) throws IOException, InterruptedException {
    for (int tries = 1; ; tries++) {
      // A proxy that the JVM was given for other traffic must not see the notes.
      URL url = new URL(server + "/annotate");
      HttpURLConnection http = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
      http.setConnectTimeout(10_000);
      http.setReadTimeout(600_000);
      http.setDoOutput(true);
      http.setRequestProperty("Content-Type", "application/xml");
      if (System.getenv("MCN_UIMA_TOKEN") != null) {
        http.setRequestProperty("Authorization", "Bearer " + System.getenv("MCN_UIMA_TOKEN"));
      }
      try (OutputStream body = http.getOutputStream()) {
        body.write(xmi);
      } catch (IOException e) {
        throw new IOException(
            "mcn-uima cannot be reached at " + server + " (" + e + "). "
                + "Start `mcn-uima serve`, or set ServerUrl.");
      }
      int status = http.getResponseCode();
      if (status == HttpURLConnection.HTTP_OK) {
        return http.getInputStream();
      }
      String cause = read(http.getErrorStream());
      if (status != HttpURLConnection.HTTP_UNAVAILABLE || tries == TRIES) {
        throw new IOException("mcn-uima answered " + status + ": " + cause);
      }
      Thread.sleep(1_000L * http.getHeaderFieldInt("Retry-After", 1));
    }
  }

  private static String read(InputStream stream) {
    if (stream == null) {
      return "";
    }
    try (Scanner whole = new Scanner(stream, "UTF-8").useDelimiter("\\A")) {
      return whole.hasNext() ? whole.next() : "";
    }
  }
}
