<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>leasehold</groupId>
  <artifactId>redisson-peer</artifactId>
  <version>0</version>
  <!-- jvm.mjs sets redisson.version and output. -->
  <properties>
    <maven.compiler.release>25</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.redisson</groupId>
      <artifactId>redisson</artifactId>
      <version>${redisson.version}</version>
    </dependency>
  </dependencies>
  <build>
    <sourceDirectory>${project.basedir}</sourceDirectory>
    <directory>${output}</directory>
  </build>
</project>
