import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.netflix.spinnaker.clouddriver.aws.security.config.AccountsConfiguration;
import com.netflix.spinnaker.clouddriver.cloudfoundry.config.CloudFoundryConfigurationProperties;
import com.netflix.spinnaker.clouddriver.docker.registry.api.v2.client.DefaultDockerOkClientProvider;
import com.netflix.spinnaker.clouddriver.docker.registry.config.DockerRegistryConfigurationProperties;
import com.netflix.spinnaker.clouddriver.docker.registry.security.DockerRegistryNamedAccountCredentials;
import com.netflix.spinnaker.clouddriver.google.config.GoogleConfigurationProperties;
import com.netflix.spinnaker.config.DockerRegistryConfiguration;
import com.netflix.spinnaker.credentials.MapBackedCredentialsRepository;
import com.netflix.spinnaker.kork.secrets.EncryptedSecret;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.boot.context.config.ConfigDataEnvironmentPostProcessor;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.StandardEnvironment;

/** Answers one JSON question a line with what Spring, kork and clouddriver's own classes do. */
public class Binding {
  static final Map<String, Class<?>> PROVIDERS =
      Map.of(
          "docker-registry", DockerRegistryConfigurationProperties.class,
          "aws", AccountsConfiguration.class,
          "google", GoogleConfigurationProperties.class,
          "cloudfoundry", CloudFoundryConfigurationProperties.class);

  public static void main(String[] arguments) throws Exception {
    PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    // Fields, not getters: the answer is what was bound, with nothing derived or hidden.
    ObjectMapper json = new ObjectMapper().disable(MapperFeature.USE_ANNOTATIONS);
    json.setVisibility(PropertyAccessor.ALL, Visibility.NONE);
    json.setVisibility(PropertyAccessor.FIELD, Visibility.ANY);
    var questions = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = questions.readLine()) != null; ) {
      List<?> question = json.readValue(line, List.class);
      String subject = (String) question.get(1);
      Object answer;
      try {
        answer =
            switch ((String) question.get(0)) {
              case "bind" -> bind(subject);
              case "images" -> images(subject);
              default -> EncryptedSecret.parse(subject);
            };
      } catch (RuntimeException failure) {
        answer = Map.of("failure", failure.toString());
      }
      answers.println("=" + json.writeValueAsString(answer));
    }
    System.exit(0);
  }

  /** What start-up does with a config folder: bind each provider, then build the registries' clients. */
  static Map<String, Object> bind(String folder) {
    Binder binder = binder(folder);
    Map<String, Object> bound = new HashMap<>();
    PROVIDERS.forEach((prefix, type) -> binder.bind(prefix, type).ifBound(it -> bound.put(prefix, it)));
    if (bound.get("docker-registry") instanceof DockerRegistryConfigurationProperties properties) {
      registries(properties);
    }
    return bound;
  }

  /** The repositories that each registry account finds, by the real client's own requests. */
  static Map<String, Object> images(String folder) {
    var properties = binder(folder).bind("docker-registry", DockerRegistryConfigurationProperties.class);
    Map<String, Object> found = new HashMap<>();
    for (var account : registries(properties.get()).getAll()) {
      found.put(account.getName(), account.getCredentials().getClient().getCatalog().getRepositories());
    }
    return found;
  }

  static Binder binder(String folder) {
    var environment = new StandardEnvironment();
    Map<String, Object> options =
        Map.of(
            "spring.config.name", "spinnaker,clouddriver",
            "spring.config.location", "file:" + folder + "/",
            "spring.profiles.active", "local,accounts",
            "spring.cloud.config.enabled", "false");
    environment.getPropertySources().addFirst(new MapPropertySource("options", options));
    ConfigDataEnvironmentPostProcessor.applyTo(environment);
    return Binder.get(environment);
  }

  static MapBackedCredentialsRepository<DockerRegistryNamedAccountCredentials> registries(
      DockerRegistryConfigurationProperties properties) {
    var loaded = new MapBackedCredentialsRepository<DockerRegistryNamedAccountCredentials>("dockerRegistry", null);
    new DockerRegistryConfiguration()
        .dockerRegistryCredentialsLoader(null, properties, new DefaultDockerOkClientProvider(), loaded)
        .load();
    return loaded;
  }
}
