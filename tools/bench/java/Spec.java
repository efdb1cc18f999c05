import java.util.List;
import java.util.Map;

/** A JSON object from the runner. */
record Spec(Map<String, Object> fields) {
  String getString(String key) {
    return (String) fields.get(key);
  }

  int getInt(String key) {
    return ((Number) fields.getOrDefault(key, 0)).intValue();
  }

  boolean getBoolean(String key) {
    return Boolean.TRUE.equals(fields.get(key));
  }

  @SuppressWarnings("unchecked")
  List<String> getStrings(String key) {
    return (List<String>) fields.get(key);
  }
}
