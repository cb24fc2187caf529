<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE log4j:configuration SYSTEM "log4j.dtd">
<!-- Only cTAKES's errors are shown. Its other messages are many, and some quote the note. -->
<log4j:configuration xmlns:log4j="http://jakarta.apache.org/log4j/">
  <appender name="stderr" class="org.apache.log4j.ConsoleAppender">
    <param name="Target" value="System.err"/>
    <layout class="org.apache.log4j.PatternLayout">
      <param name="ConversionPattern" value="%c{1}: %m%n"/>
    </layout>
  </appender>
  <root>
    <level value="ERROR"/>
    <appender-ref ref="stderr"/>
  </root>
</log4j:configuration>
