<?xml version="1.0" encoding="UTF-8"?>
<!-- A UIMA annotator that calls `mcn-uima serve`. `mvn package` makes target/mcn-annotator.jar. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mcnuima</groupId>
  <artifactId>mcn-annotator</artifactId>
  <version>0.1.0</version>

  <properties>
    <maven.compiler.release>8</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <!-- The pipeline brings its own UIMA, which can be version 2 or 3. -->
    <dependency>
      <groupId>org.apache.uima</groupId>
      <artifactId>uimaj-core</artifactId>
      <version>2.10.2</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <finalName>mcn-annotator</finalName>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
      </plugin>
    </plugins>
  </build>
</project>
