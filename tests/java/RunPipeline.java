import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.uima.UIMAFramework;
import org.apache.uima.analysis_component.CasAnnotator_ImplBase;
import org.apache.uima.analysis_engine.AnalysisEngineDescription;
import org.apache.uima.analysis_engine.AnalysisEngineProcessException;
import org.apache.uima.cas.ArrayFS;
import org.apache.uima.cas.CAS;
import org.apache.uima.cas.Feature;
import org.apache.uima.cas.FeatureStructure;
import org.apache.uima.cas.impl.XmiCasDeserializer;
import org.apache.uima.cas.text.AnnotationFS;
import org.apache.uima.util.XMLInputSource;

/**
 * Runs documents through an aggregate of three: a producer, McnAnnotator and a consumer.
 * Usage: RunPipeline TYPESYSTEM SERVER_URL XMI...
 */
public class RunPipeline {
  static String document;
  static List<AnnotationFS> remembered;

  /** Keeps references to the mentions. Those with the same concepts come to share one array. */
  public static class Producer extends CasAnnotator_ImplBase {
    @Override
    public void process(CAS cas) {
      remembered = mentions(cas);
      for (AnnotationFS one : remembered) {
        for (AnnotationFS other : remembered) {
          if (!concepts(one).isEmpty() && concepts(one).equals(concepts(other))) {
            other.setFeatureValue(array(cas), one.getFeatureValue(array(cas)));
          }
        }
        if (one.getCoveredText().equals("nul")) {
          one.setStringValue(one.getType().getFeatureByBaseName("subject"), "Zebediah\0");
        }
      }
    }
  }

  /** Prints each mention's offset and concepts, through the producer's references. */
  public static class Consumer extends CasAnnotator_ImplBase {
    @Override
    public void process(CAS cas) {
      if (!mentions(cas).equals(remembered)) {
        throw new IllegalStateException("The indexes no longer hold the producer's mentions.");
      }
      for (AnnotationFS mention : remembered) {
        var row = new ArrayList<>(List.of(document, "" + mention.getBegin()));
        for (FeatureStructure concept : concepts(mention)) {
          Feature cui = concept.getType().getFeatureByBaseName("cui");
          Feature code = concept.getType().getFeatureByBaseName("code");
          row.add(concept.getStringValue(cui == null ? code : cui));
        }
        System.out.println(String.join("\t", row));
      }
    }
  }

  static Feature array(CAS cas) {
    return cas.getTypeSystem().getFeatureByFullName(McnAnnotator.CONCEPTS);
  }

  static List<FeatureStructure> concepts(AnnotationFS mention) {
    var held = (ArrayFS) mention.getFeatureValue(array(mention.getCAS()));
    return held == null ? List.of() : List.of(held.toArray());
  }

  static List<AnnotationFS> mentions(CAS cas) {
    List<AnnotationFS> found = new ArrayList<>();
    cas.getViewIterator()
        .forEachRemaining(v -> v.getAnnotationIndex(array(cas).getDomain()).forEach(found::add));
    return found;
  }

  static AnalysisEngineDescription primitive(Class<?> annotator) {
    var engine = UIMAFramework.getResourceSpecifierFactory().createAnalysisEngineDescription();
    engine.setFrameworkImplementation("org.apache.uima.java");
    engine.setPrimitive(true);
    engine.setAnnotatorImplementationName(annotator.getName());
    return engine;
  }

  public static void main(String[] args) throws Exception {
    var factory = UIMAFramework.getResourceSpecifierFactory();
    var producer = primitive(Producer.class);
    var types = UIMAFramework.getXMLParser().parseTypeSystemDescription(new XMLInputSource(args[0]));
    producer.getAnalysisEngineMetaData().setTypeSystem(types);

    var linker = primitive(McnAnnotator.class);
    var url = factory.createConfigurationParameter();
    url.setName("ServerUrl");
    url.setType("String");
    var settings = linker.getAnalysisEngineMetaData();
    settings.getConfigurationParameterDeclarations().addConfigurationParameter(url);
    settings.getConfigurationParameterSettings().setParameterValue("ServerUrl", args[1]);

    var aggregate = factory.createAnalysisEngineDescription();
    aggregate.setPrimitive(false);
    var delegates = aggregate.getDelegateAnalysisEngineSpecifiersWithImports();
    delegates.put("producer", producer);
    delegates.put("linker", linker);
    delegates.put("consumer", primitive(Consumer.class));
    var flow = factory.createFixedFlow();
    flow.setFixedFlow(new String[] {"producer", "linker", "consumer"});
    aggregate.getAnalysisEngineMetaData().setFlowConstraints(flow);

    var engine = UIMAFramework.produceAnalysisEngine(aggregate);
    CAS cas = engine.newCAS();
    for (String file : List.of(args).subList(2, args.length)) {
      document = Path.of(file).getFileName().toString();
      try (InputStream xmi = Files.newInputStream(Path.of(file))) {
        XmiCasDeserializer.deserialize(xmi, cas);
        engine.process(cas);
      } catch (AnalysisEngineProcessException e) {
        System.out.println(document + "\tfailed\t" + e.getCause().getMessage());
      }
    }
  }
}
