<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars that scripts/ctakes runs. None of them needs a UMLS licence. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mcnuima</groupId>
  <artifactId>ctakes-runner</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>

  <dependencyManagement>
    <dependencies>
      <!-- The newest release that Maven could fetch whole: of 6.0.0, it finds only the core. -->
      <dependency>
        <groupId>org.apache.ctakes</groupId>
        <artifactId>ctakes</artifactId>
        <version>5.1.0</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.ctakes</groupId>
      <artifactId>ctakes-assertion</artifactId>
      <exclusions>
        <!-- Only classifiers that are not run here read it. -->
        <exclusion>
          <groupId>org.apache.ctakes</groupId>
          <artifactId>ctakes-constituency-parser-models</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.ctakes</groupId>
      <artifactId>ctakes-chunker</artifactId>
    </dependency>
    <dependency>
      <groupId>org.apache.ctakes</groupId>
      <artifactId>ctakes-context-tokenizer</artifactId>
    </dependency>
    <dependency>
      <groupId>org.apache.ctakes</groupId>
      <artifactId>ctakes-dictionary-lookup-fast</artifactId>
      <exclusions>
        <!-- The dictionary of SNOMED CT and RxNorm, which needs a UMLS licence. -->
        <exclusion>
          <groupId>net.sourceforge.ctakesresources</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.ctakes</groupId>
      <artifactId>ctakes-ne-contexts</artifactId>
    </dependency>
    <dependency>
      <groupId>info.picocli</groupId>
      <artifactId>picocli</artifactId>
      <version>4.7.6</version>
    </dependency>
    <dependency>
      <groupId>org.xerial</groupId>
      <artifactId>sqlite-jdbc</artifactId>
      <version>3.46.1.3</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
