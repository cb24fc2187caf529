<?xml version="1.0" encoding="UTF-8"?>
<!-- Points cTAKES's dictionary lookup at the vocabulary that scripts/ctakes was given. -->
<lookupSpecification>
  <dictionaries>
    <dictionary>
      <name>terms</name>
      <implementationName>mcnuima.ctakes.Lookup$Terms</implementationName>
      <properties/>
    </dictionary>
  </dictionaries>
  <conceptFactories>
    <conceptFactory>
      <name>concepts</name>
      <implementationName>mcnuima.ctakes.Lookup$Concepts</implementationName>
      <properties/>
    </conceptFactory>
  </conceptFactories>
  <dictionaryConceptPairs>
    <dictionaryConceptPair>
      <name>vocabulary</name>
      <dictionaryName>terms</dictionaryName>
      <conceptFactoryName>concepts</conceptFactoryName>
    </dictionaryConceptPair>
  </dictionaryConceptPairs>
  <rareWordConsumer>
    <name>mentions</name>
    <implementationName>org.apache.ctakes.dictionary.lookup2.consumer.DefaultTermConsumer</implementationName>
    <properties>
      <property key="codingScheme" value="custom"/>
    </properties>
  </rareWordConsumer>
</lookupSpecification>
