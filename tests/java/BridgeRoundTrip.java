import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import javax.jms.BytesMessage;
import javax.jms.JMSConsumer;
import javax.jms.JMSContext;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.uima.UimaContext;
import org.apache.uima.analysis_engine.AnalysisEngineProcessException;
import org.apache.uima.cas.CAS;
import org.apache.uima.cas.impl.CASImpl;
import org.apache.uima.cas.impl.XmiCasDeserializer;
import org.apache.uima.cas.impl.XmiCasSerializer;
import org.apache.uima.fit.component.CasAnnotator_ImplBase;
import org.apache.uima.fit.descriptor.ConfigurationParameter;
import org.apache.uima.resource.ResourceInitializationException;

/**
 * A stand-in for the bridge's Java half, PbjJmsSender and PbjReceiverAE, which Maven cannot fetch.
 * Like them, it sends text messages, and decodes each reply in pieces of 1,024 bytes.
 */
public class BridgeRoundTrip extends CasAnnotator_ImplBase {
  static final String STOP = "Apache cTAKES PBJ Stop Message.";

  @ConfigurationParameter(name = "Port") int port;
  @ConfigurationParameter(name = "SendQueue") String sendQueue;
  @ConfigurationParameter(name = "ReceiveQueue") String receiveQueue;
  JMSContext broker;
  JMSConsumer replies;

  @Override
  public void initialize(UimaContext context) throws ResourceInitializationException {
    super.initialize(context);
    broker = new ActiveMQConnectionFactory("tcp://127.0.0.1:" + port).createContext();
    replies = broker.createConsumer(broker.createQueue(receiveQueue));
  }

  @Override
  public void process(CAS cas) throws AnalysisEngineProcessException {
    try {
      var xmi = new ByteArrayOutputStream();
      XmiCasSerializer.serialize(cas, xmi);
      byte[] reply = exchange(xmi.toString(UTF_8)).getBytes(UTF_8);
      ((CASImpl) cas).restoreClassLoaderUnlockCas(); // reading resets the CAS
      XmiCasDeserializer.deserialize(new ByteArrayInputStream(reply), cas);
    } catch (Exception e) {
      throw new AnalysisEngineProcessException(e);
    }
  }

  @Override
  public void collectionProcessComplete() throws AnalysisEngineProcessException {
    try {
      if (!exchange(STOP).equals(STOP)) {
        throw new IllegalStateException("The stop message did not come back.");
      }
    } catch (Exception e) {
      throw new AnalysisEngineProcessException(e);
    }
  }

  String exchange(String text) throws Exception {
    broker.createProducer().send(broker.createQueue(sendQueue), text);
    var message = (BytesMessage) replies.receive(60_000);
    var reply = new StringBuilder();
    byte[] piece = new byte[1024];
    for (int size; (size = message.readBytes(piece)) > 0; ) {
      reply.append(new String(piece, 0, size, UTF_8));
    }
    return reply.toString();
  }
}
