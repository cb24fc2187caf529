import java.net.InetAddress;
import java.net.ServerSocket;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** An Artemis broker on loopback. It prints its port, and runs until its input ends. */
public class Broker {
  public static void main(String[] args) throws Exception {
    int port;
    try (var free = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      port = free.getLocalPort();
    }
    var settings = new ConfigurationImpl()
        .setJournalType(JournalType.NIO) // with no journal, STOMP loses messages over 100 KB
        .setJournalFileSize(1 << 20)
        .setMaxDiskUsage(-1) // by default, it blocks senders for ever on a disk that is 90% full
        .setSecurityEnabled(false)
        .setJMXManagementEnabled(false)
        .addAcceptorConfiguration("loopback", "tcp://127.0.0.1:" + port);
    // Otherwise Python, if it subscribes before Java sends, would create a topic and not a queue.
    settings.getAddressesSettings().put("#", new AddressSettings()
        .setDefaultAddressRoutingType(RoutingType.ANYCAST)
        .setDefaultQueueRoutingType(RoutingType.ANYCAST));
    ActiveMQServers.newActiveMQServer(settings).start();
    System.out.println(port);
    System.in.readAllBytes();
    System.exit(0);
  }
}
