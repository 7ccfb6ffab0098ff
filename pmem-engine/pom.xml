<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.cassandrapmem</groupId>
    <artifactId>cassandra-pmem</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>pmem-engine</artifactId>
  <description>The memtable that is a table's lasting store: all of the engine that runs in a node.</description>

  <dependencies>
    <!-- The overlay replaces classes of cassandra-all, so it must come before cassandra-all on the class path. -->
    <dependency>
      <groupId>io.cassandrapmem</groupId>
      <artifactId>cassandra-patches</artifactId>
    </dependency>
    <dependency>
      <groupId>io.cassandrapmem</groupId>
      <artifactId>art-index</artifactId>
    </dependency>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-all</artifactId>
    </dependency>
    <dependency>
      <groupId>io.cassandrapmem</groupId>
      <artifactId>art-index</artifactId>
      <type>test-jar</type>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <id>locate-jamm</id>
            <phase>process-test-classes</phase>
            <goals>
              <goal>properties</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>"@${root.directory}/config/cassandra-jvm.options" "-javaagent:${com.github.jbellis:jamm:jar}"</argLine>
          <systemPropertyVariables>
            <logback.configurationFile>${root.directory}/config/logback-tools.xml</logback.configurationFile>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <executions>
          <!-- The test jar gives pmem-tools the test tables. The jar is built even when tests are skipped, because
               Maven could not otherwise resolve the dependency on it. -->
          <execution>
            <goals>
              <goal>test-jar</goal>
            </goals>
            <configuration>
              <skip>false</skip>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
