import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.ResultKind;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs many Flink SQL scripts in one JVM, for flink.py.
 *
 * <p>A request is a line of tab-separated fields: the file, a time limit in seconds for each job,
 * whether to go on after a failed statement, and any number of KEY=VALUE settings. The answer
 * follows whatever the script prints: a line of ANSWER and then "ok", "timeout", or "error" with the
 * messages of the exception chain.
 */
public class Runner {
    private static final String ANSWER = "\036";
    private static final Pattern TOKEN =
            Pattern.compile("--[^\\n]*|/\\*.*?\\*/|'[^']*'|`[^`]*`|\"[^\"]*\"|.", Pattern.DOTALL);
    private static final Pattern SET = Pattern.compile("(?is)SET\\s+'([^']*)'\\s*=\\s*'([^']*)'");
    private static final Pattern OPEN_STATEMENT_SET =
            Pattern.compile("(?is)EXECUTE\\s+STATEMENT\\s+SET\\b(?!.*;\\s*END\\s*$).*");
    private static final Pattern WRITES = Pattern.compile("(?is)(INSERT|EXECUTE)\\b.*");

    /** Splits at semicolons outside quotes, comments and statement sets; keeps hints. */
    static List<String> statements(String script) {
        List<String> result = new ArrayList<>();
        StringBuilder current = new StringBuilder();
        for (Matcher m = TOKEN.matcher(script + "\n;"); m.find(); ) {
            String token = m.group();
            if (token.startsWith("--") || token.startsWith("/*") && !token.startsWith("/*+")) {
                current.append(' ');
            } else if (token.equals(";")
                    && !OPEN_STATEMENT_SET.matcher(current.toString().strip()).matches()) {
                result.add(current.toString().strip());
                current.setLength(0);
            } else {
                current.append(token);
            }
        }
        result.add(current.toString().strip());
        result.removeIf(String::isEmpty);
        return result;
    }

    static TableEnvironment environment(List<String> settings, List<String> statements) {
        Configuration conf = new Configuration();
        // Flink takes its runtime mode only when the environment is made.
        for (String statement : statements) {
            Matcher set = SET.matcher(statement);
            if (set.matches() && set.group(1).equals("execution.runtime-mode")) {
                conf.setString(set.group(1), set.group(2));
            }
        }
        for (String setting : settings) {
            String[] pair = setting.split("=", 2);
            conf.setString(pair[0], pair[1]);
        }
        return TableEnvironment.create(
                EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(conf).build());
    }

    static void execute(TableEnvironment env, String statement, long limitSeconds) throws Exception {
        Matcher set = SET.matcher(statement);
        if (set.matches()) {
            env.getConfig().set(set.group(1), set.group(2));
            return;
        }
        TableResult result = env.executeSql(statement);
        if (WRITES.matcher(statement).matches() && result.getJobClient().isPresent()) {
            var job = result.getJobClient().get();
            try {
                job.getJobExecutionResult().get(limitSeconds, TimeUnit.SECONDS);
            } catch (TimeoutException e) {
                job.cancel();
                throw e;
            }
        } else if (result.getResultKind() == ResultKind.SUCCESS_WITH_CONTENT) {
            result.print();
        }
    }

    static String describe(Throwable failure) {
        StringBuilder message = new StringBuilder("error");
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            message.append(" | ").append(cause);
        }
        return message.toString().replaceAll("\\s+", " ");
    }

    static String run(List<String> request) {
        long limitSeconds = Long.parseLong(request.get(1));
        boolean keepGoing = Boolean.parseBoolean(request.get(2));
        String answer = "ok";
        try {
            List<String> statements = statements(Files.readString(Path.of(request.get(0))));
            TableEnvironment env = environment(request.subList(3, request.size()), statements);
            for (String statement : statements) {
                try {
                    execute(env, statement, limitSeconds);
                } catch (Exception | AssertionError e) {
                    if (!keepGoing) {
                        throw e;
                    }
                    System.out.println(statement + "\n  " + describe(e));
                    answer = "error | not every statement succeeded";
                }
            }
            return answer;
        } catch (TimeoutException e) {
            return "timeout";
        } catch (Exception | AssertionError e) {
            return describe(e);
        }
    }

    public static void main(String[] args) throws Exception {
        BufferedReader requests =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            System.out.println(ANSWER + run(Arrays.asList(line.split("\t"))));
        }
        System.exit(0);
    }
}
