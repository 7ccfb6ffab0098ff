<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.cassandrapmem</groupId>
    <artifactId>cassandra-pmem</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>cassandra-patches</artifactId>
  <description>The overlay jar: the Cassandra classes changed by patches/*.patch, and the hooks they call.</description>

  <properties>
    <build.tools>${project.build.directory}/build-tools</build.tools>
    <patched.sources>${project.build.directory}/patched-sources</patched.sources>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-all</artifactId>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
        <filtering>true</filtering>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <id>fetch-build-tools</id>
            <phase>initialize</phase>
            <goals>
              <goal>copy</goal>
            </goals>
            <configuration>
              <outputDirectory>${build.tools}</outputDirectory>
              <artifactItems>
                <artifactItem>
                  <groupId>org.apache.cassandra</groupId>
                  <artifactId>cassandra-all</artifactId>
                  <version>${cassandra.version}</version>
                  <classifier>sources</classifier>
                </artifactItem>
                <artifactItem>
                  <groupId>io.github.java-diff-utils</groupId>
                  <artifactId>java-diff-utils</artifactId>
                  <version>4.16</version>
                  <destFileName>java-diff-utils.jar</destFileName>
                </artifactItem>
              </artifactItems>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <executions>
          <execution>
            <id>apply-patches</id>
            <phase>generate-sources</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>${java.home}/bin/java</executable>
              <arguments>
                <argument>-XX:TieredStopAtLevel=1</argument>
                <argument>--class-path</argument>
                <argument>${build.tools}/java-diff-utils.jar</argument>
                <argument>${project.basedir}/src/build/java/ApplyPatches.java</argument>
                <argument>${build.tools}/cassandra-all-${cassandra.version}-sources.jar</argument>
                <argument>${project.basedir}/patches</argument>
                <argument>${patched.sources}</argument>
                <argument>${project.build.outputDirectory}</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <!-- Compiles the patched classes and the hooks in one pass, because they refer to each other. -->
          <execution>
            <id>default-compile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/src/main/java</root>
                <root>${patched.sources}</root>
              </compileSourceRoots>
              <showWarnings>false</showWarnings>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
