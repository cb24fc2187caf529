<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars that tests need beside those of scripts/ctakes. Each profile is one class path. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mcnuima</groupId>
  <artifactId>test-jars</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>

  <profiles>
    <!-- cTAKES 6's piper runner, readers and writers, on UIMA 3. -->
    <profile>
      <id>ctakes6</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.ctakes</groupId>
          <artifactId>ctakes-core</artifactId>
          <version>6.0.0</version>
        </dependency>
      </dependencies>
    </profile>

    <!-- The Python bridge's source, cTAKES's piper files, and the Artemis broker. -->
    <profile>
      <id>bridge</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.ctakes</groupId>
          <artifactId>ctakes-user-resources</artifactId>
          <version>5.1.0</version>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>artemis-server</artifactId>
          <version>2.40.0</version>
        </dependency>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>artemis-stomp-protocol</artifactId>
          <version>2.40.0</version>
        </dependency>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>artemis-jms-client</artifactId>
          <version>2.40.0</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
