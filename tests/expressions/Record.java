import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;

/** Fills in the lines of flink.txt that have no answer. Takes the folder, then KEY=VALUE settings. */
public class Record {
    private static final String ARROW = " => ";
    private static final int EXPRESSIONS_PER_JOB = 18;

    private final TableEnvironment env;
    private final Map<String, String> answers = new HashMap<>();

    Record(TableEnvironment env) {
        this.env = env;
    }

    static String spell(Object value) {
        if (value == null) {
            return "NULL";
        }
        StringBuilder text = new StringBuilder("'");
        for (char c : value.toString().toCharArray()) {
            text.append(c < ' ' ? String.format("\\x%02x", (int) c) : String.valueOf(c));
        }
        return text.append("'").toString();
    }

    boolean recordType(String expression) {
        try {
            var schema = env.sqlQuery("SELECT " + expression + " FROM x").getResolvedSchema();
            String type = schema.getColumnDataTypes().get(0).toString();
            answers.put(expression, type.replace(" NOT NULL", "").replace("`", ""));
            return true;
        } catch (Exception | AssertionError e) {
            answers.put(expression, "ERROR");
            return false;
        }
    }

    /** A job takes half a second, so many share one, and it is split only if it fails. */
    void recordValues(List<String> expressions) {
        StringJoiner query = new StringJoiner(",\n", "SELECT ", " FROM x");
        expressions.forEach(e -> query.add("CAST((" + e + ") AS STRING)"));
        try (var rows = env.executeSql(query.toString()).collect()) {
            Row row = rows.next();
            for (int i = 0; i < expressions.size(); i++) {
                answers.merge(expressions.get(i), ARROW + spell(row.getField(i)), String::concat);
            }
        } catch (Exception | AssertionError e) {
            if (expressions.size() == 1) {
                answers.put(expressions.get(0), "ERROR");
            } else {
                recordInGroups(expressions, (expressions.size() + 2) / 3);
            }
        }
    }

    void recordInGroups(List<String> expressions, int size) {
        for (int i = 0; i < expressions.size(); i += size) {
            recordValues(expressions.subList(i, Math.min(expressions.size(), i + size)));
        }
    }

    public static void main(String[] args) throws Exception {
        Configuration settings = new Configuration();
        for (int i = 1; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            settings.setString(pair[0], pair[1]);
        }
        Record record = new Record(TableEnvironment.create(settings));
        String table = Files.readString(Path.of(args[0], "table.sql"));
        record.env.executeSql(table.replace("${HERE}", args[0]));

        Path file = Path.of(args[0], "flink.txt");
        List<String> lines = new ArrayList<>(Files.readAllLines(file));
        List<String> valid = new ArrayList<>();
        for (String line : lines) {
            boolean open = !line.isBlank() && !line.startsWith("#") && !line.contains(ARROW);
            if (open && record.recordType(line)) {
                valid.add(line);
            }
        }
        record.recordInGroups(valid, EXPRESSIONS_PER_JOB);
        lines.replaceAll(l -> record.answers.containsKey(l) ? l + ARROW + record.answers.get(l) : l);
        Files.write(file, lines);
        System.exit(0);
    }
}
