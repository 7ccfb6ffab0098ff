<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.cassandrapmem</groupId>
  <artifactId>cassandra-pmem</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>A storage engine for Apache Cassandra on persistent memory.</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <modules>
    <module>art-index</module>
    <module>cassandra-patches</module>
    <module>pmem-engine</module>
    <module>pmem-tools</module>
    <module>test</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2026-01-01T00:00:00Z</project.build.outputTimestamp>
    <!-- Cassandra 5.0 runs on Java 11 and 17. -->
    <java.release>11</java.release>

    <cassandra.version>5.0.9</cassandra.version>
    <!-- JNA and SLF4J are at the versions that this Cassandra ships. -->
    <jna.version>5.13.0</jna.version>
    <slf4j.version>2.0.17</slf4j.version>
    <jmh.version>1.37</jmh.version>

    <root.directory>${maven.multiModuleProjectDirectory}</root.directory>
    <!-- The scripts build in a folder of their own, so that they never disturb a Maven run in progress. -->
    <output.folder>target</output.folder>
    <test.library.path>${root.directory}/build/pmdk</test.library.path>
    <!-- -Dsoak=true makes the randomised tests run long. -->
    <soak>false</soak>
    <!-- How many test classes run at a time. -->
    <forkCount>2</forkCount>
    <!-- Error Prone stops at the first file with a warning. -Dlint.strict=false lists them all, and does not fail. -->
    <lint.strict>true</lint.strict>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.cassandrapmem</groupId>
        <artifactId>art-index</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.cassandrapmem</groupId>
        <artifactId>art-index</artifactId>
        <version>${project.version}</version>
        <type>test-jar</type>
        <scope>test</scope>
      </dependency>
      <dependency>
        <groupId>io.cassandrapmem</groupId>
        <artifactId>cassandra-patches</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.apache.cassandra</groupId>
        <artifactId>cassandra-all</artifactId>
        <version>${cassandra.version}</version>
      </dependency>
      <dependency>
        <groupId>org.slf4j</groupId>
        <artifactId>slf4j-api</artifactId>
        <version>${slf4j.version}</version>
      </dependency>
      <dependency>
        <groupId>org.slf4j</groupId>
        <artifactId>slf4j-simple</artifactId>
        <version>${slf4j.version}</version>
      </dependency>
      <dependency>
        <groupId>com.tngtech.archunit</groupId>
        <artifactId>archunit</artifactId>
        <version>1.5.1</version>
        <scope>test</scope>
      </dependency>
      <dependency>
        <groupId>org.junit</groupId>
        <artifactId>junit-bom</artifactId>
        <version>5.14.5</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
      <version>1.0.0</version>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.assertj</groupId>
      <artifactId>assertj-core</artifactId>
      <version>3.27.7</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>net.jqwik</groupId>
      <artifactId>jqwik</artifactId>
      <version>1.9.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${project.basedir}/${output.folder}</directory>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
          <configuration>
            <release>${java.release}</release>
            <testRelease>17</testRelease>
            <!-- Only processors named in annotationProcessorPaths run; Cassandra's class path has its own. -->
            <proc>none</proc>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <forkCount>${forkCount}</forkCount>
            <runOrder>alphabetical</runOrder>
            <environmentVariables>
              <LD_LIBRARY_PATH>${test.library.path}</LD_LIBRARY_PATH>
            </environmentVariables>
            <systemPropertyVariables>
              <soak>${soak}</soak>
              <!-- The number of the test JVM. Without the leading zero, Maven would evaluate the value as a Maven
                   property, which does not exist, before Surefire could substitute the number. -->
              <fork>0${surefire.forkNumber}</fork>
              <root.directory>${root.directory}</root.directory>
              <jqwik.database>${project.build.directory}/jqwik-database-${surefire.forkNumber}</jqwik.database>
              <jqwik.reporting.onlyfailures>true</jqwik.reporting.onlyfailures>
            </systemPropertyVariables>
            <!-- Lets -Dtest=X work together with -am, which also builds modules that have no test X. -->
            <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
          <configuration>
            <!-- The plugin's own freshness check does not notice a deleted class. -->
            <forceCreation>true</forceCreation>
            <archive>
              <manifest>
                <addDefaultImplementationEntries>true</addDefaultImplementationEntries>
              </manifest>
            </archive>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-dependency-plugin</artifactId>
          <version>3.8.1</version>
        </plugin>
        <plugin>
          <groupId>org.codehaus.mojo</groupId>
          <artifactId>exec-maven-plugin</artifactId>
          <version>3.5.1</version>
        </plugin>
        <plugin>
          <groupId>org.codehaus.mojo</groupId>
          <artifactId>license-maven-plugin</artifactId>
          <version>2.7.1</version>
          <configuration>
            <excludedScopes>test</excludedScopes>
            <excludedGroups>io.cassandrapmem</excludedGroups>
            <force>true</force>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>

    <plugins>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.5.1</version>
        <configuration>
          <java>
            <includes>
              <include>src/*/java/**/*.java</include>
            </includes>
            <palantirJavaFormat>
              <version>2.90.0</version>
            </palantirJavaFormat>
          </java>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>inherited-library-path</id>
      <activation>
        <property>
          <name>env.LD_LIBRARY_PATH</name>
        </property>
      </activation>
      <properties>
        <test.library.path>${env.LD_LIBRARY_PATH}:${root.directory}/build/pmdk</test.library.path>
      </properties>
    </profile>

    <profile>
      <id>lint</id>
      <build>
        <plugins>
          <plugin>
            <groupId>com.diffplug.spotless</groupId>
            <artifactId>spotless-maven-plugin</artifactId>
            <executions>
              <execution>
                <phase>validate</phase>
                <goals>
                  <goal>check</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-checkstyle-plugin</artifactId>
            <version>3.6.0</version>
            <dependencies>
              <dependency>
                <groupId>com.puppycrawl.tools</groupId>
                <artifactId>checkstyle</artifactId>
                <version>12.3.1</version>
              </dependency>
            </dependencies>
            <configuration>
              <configLocation>${root.directory}/config/checkstyle.xml</configLocation>
              <sourceDirectories>
                <sourceDirectory>${project.basedir}/src</sourceDirectory>
              </sourceDirectories>
              <includeResources>false</includeResources>
              <includeTestResources>false</includeTestResources>
            </configuration>
            <executions>
              <execution>
                <phase>validate</phase>
                <goals>
                  <goal>check</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <executions>
              <!-- Error Prone runs in a separate compilation, so that it sees no patched or generated file. That
                   compilation runs just before packaging: any earlier, Maven would use lint-classes as the module's
                   classes. -->
              <execution>
                <id>error-prone</id>
                <phase>prepare-package</phase>
                <goals>
                  <goal>compile</goal>
                </goals>
                <configuration>
                  <compileSourceRoots>
                    <root>${project.basedir}/src/main/java</root>
                  </compileSourceRoots>
                  <outputDirectory>${project.build.directory}/lint-classes</outputDirectory>
                  <failOnWarning>${lint.strict}</failOnWarning>
                  <!-- javac honours -XDignore.symbol.file, which silences the warning at each use of sun.misc.Unsafe,
                       only through its legacy API. -->
                  <forceLegacyJavacApi>true</forceLegacyJavacApi>
                  <release combine.self="override"/>
                  <source>${java.release}</source>
                  <target>${java.release}</target>
                  <compilerArgs combine.self="override">
                    <arg>-XDignore.symbol.file</arg>
                    <arg>-Xlint:all,-classfile,-options,-path,-processing,-serial,-try</arg>
                    <arg>-XDcompilePolicy=simple</arg>
                    <arg>--should-stop=ifError=FLOW</arg>
                    <arg>-Xplugin:ErrorProne -Xep:NullAway:ERROR -XepOpt:NullAway:AnnotatedPackages=io.cassandrapmem -XepOpt:NullAway:ExcludedFieldAnnotations=org.openjdk.jmh.annotations.Param,picocli.CommandLine.Option,picocli.CommandLine.Parameters,picocli.CommandLine.Mixin -XepOpt:NullAway:CustomInitializerAnnotations=org.openjdk.jmh.annotations.Setup</arg>
                  </compilerArgs>
                  <annotationProcessorPaths combine.self="override">
                    <path>
                      <groupId>com.google.errorprone</groupId>
                      <artifactId>error_prone_core</artifactId>
                      <version>2.42.0</version>
                    </path>
                    <path>
                      <groupId>com.uber.nullaway</groupId>
                      <artifactId>nullaway</artifactId>
                      <version>0.13.8</version>
                    </path>
                  </annotationProcessorPaths>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
