package mcnuima.ctakes;

import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.ctakes.core.config.ConfigParameterConstants;
import org.apache.ctakes.core.pipeline.PipeBitLocator;
import org.apache.ctakes.core.pipeline.PipelineBuilder;
import org.apache.ctakes.core.pipeline.PiperFileReader;
import org.apache.ctakes.dictionary.lookup2.concept.Concept;
import org.apache.uima.UIMAException;
import org.apache.uima.UIMAFramework;
import org.apache.uima.util.Level;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The command line of scripts/ctakes. */
@Command(
    name = "scripts/ctakes",
    description = "Mark the mentions in plain-text notes with Apache cTAKES, and write XMI.",
    sortOptions = false,
    abbreviateSynopsis = true)
public final class Main implements Callable<Integer> {
  @Parameters(paramLabel = "TEXTS", description = "A note, or a folder of notes.")
  Path texts;

  @Option(names = {"-o", "--output"}, required = true, paramLabel = "FOLDER",
      description = "Where to write. Subfolders are mirrored.")
  Path output;

  @Option(names = "--dictionary", paramLabel = "FILE",
      description = "A BSV dictionary: cui|text, cui|tui|text or cui|tui|text|preferred.")
  Path dictionary;

  @Option(names = "--model", paramLabel = "MODEL",
      description = "A model folder, or `starter`, whose vocabulary is the dictionary.")
  Path model;

  @Option(names = "--default-tui", paramLabel = "TUI",
      description = "The semantic type of concepts that have none. It sets their mention class.")
  String defaultTui;

  @Option(names = "--encoding", paramLabel = "NAME", defaultValue = "UTF-8",
      description = "The notes' encoding. Default: UTF-8.")
  Charset encoding;

  @Option(names = "--extension", paramLabel = "SUFFIX", defaultValue = "*",
      description = "Read only the files that end so, such as .txt. Can be repeated.")
  String[] extensions;

  @Option(names = "--piper", paramLabel = "FILE",
      description = "Run this piper file instead. `load FindMentions` adds the usual stages.")
  Path piper;

  @Option(names = {"-h", "--help"}, usageHelp = true, description = "Show this message.")
  boolean help;

  public static void main(String[] arguments) {
    UIMAFramework.getLogger().setLevel(Level.OFF); // each failure is reported once, below
    System.exit(new CommandLine(new Main())
        .setExpandAtFiles(false)
        .setOverwrittenOptionsAllowed(true)
        .setExecutionExceptionHandler((fault, command, parsed) -> {
          System.err.println("Error: " + Run.describe(fault));
          return 1;
        })
        .execute(arguments));
  }

  @Override
  public Integer call() throws IOException, UIMAException {
    checkArguments();
    if (dictionary != null || model != null) {
      Lookup.entries = readVocabulary();
    }
    Files.createDirectories(output);
    return Run.run(buildPipeline(), this::deleteXmi);
  }

  private void deleteXmi(Path note) throws IOException {
    if (piper == null) { // a piper file may write anything, anywhere
      Path name =
          Files.isDirectory(texts) ? texts.toRealPath().relativize(note) : note.getFileName();
      Files.deleteIfExists(output.resolve(name + ".xmi"));
    }
  }

  private void checkArguments() throws IOException {
    if (dictionary != null ? model != null : model == null && piper == null) {
      throw new InputException("Pass either --dictionary or --model.");
    }
    for (Path path : piper == null ? List.of(texts) : List.of(texts, piper)) {
      if (!Files.exists(path)) {
        throw new InputException("%s: does not exist.", path);
      }
    }
    if (output.toFile().getCanonicalFile().toPath().startsWith(texts.toRealPath())) {
      throw new InputException("%s: is within the input, where it would be read as notes.", output);
    }
    if (Files.isRegularFile(output)) {
      throw new InputException("%s: is a file, and -o takes a folder.", output);
    }
    if (Files.isDirectory(texts)) {
      NoteFolder.check(texts, extensions[0].equals("*") ? List.of(".txt") : List.of(extensions));
    }
  }

  private List<Entry> readVocabulary() throws IOException {
    List<Entry> entries = model == null ? BsvReader.read(dictionary) : ModelReader.read(model);
    if (entries.isEmpty()) {
      throw new InputException("%s: holds no concepts.", model == null ? dictionary : model);
    }
    List<Entry> untyped = entries.stream().filter(e -> !e.codes.containsKey(Concept.TUI)).toList();
    if (defaultTui != null) {
      String tui = BsvReader.parseTui(defaultTui);
      untyped.forEach(entry -> entry.codes.placeValue(Concept.TUI, tui));
    } else if (!untyped.isEmpty()) {
      System.err.printf(
          "Concepts with no TUI: %,d of %,d. Their mentions get the class IdentifiedAnnotation, "
              + "unless you pass --default-tui.%n",
          untyped.size(), entries.size());
    }
    return entries;
  }

  private PipelineBuilder buildPipeline() throws IOException, UIMAException {
    PiperFileReader reader = new PiperFileReader();
    PipelineBuilder pipeline = reader.getBuilder().set(
        ConfigParameterConstants.PARAM_INPUTDIR, texts.toRealPath().toString(),
        ConfigParameterConstants.PARAM_OUTPUTDIR, output.toRealPath().toString(),
        // Left unset, a piper file's lookup would ask for the licensed dictionary.
        ConfigParameterConstants.PARAM_LOOKUP_XML, "lookup.xml",
        NoteReader.PARAM_ENCODING, encoding.name(),
        NoteReader.PARAM_EXTENSIONS, extensions);
    pipeline.reader(NoteReader.class); // a piper file's own reader replaces it
    if (piper == null) {
      reader.loadPipelineFile("FindMentions");
      pipeline.writeXMIs();
    } else {
      // Line by line, since cTAKES's own loader goes on after an unknown command.
      PipeBitLocator.getInstance().addUserPackage(piper.toRealPath().getParent().toString());
      List<String> lines = Files.readString(piper).replace("\uFEFF", "").lines().toList();
      for (int i = 0; i < lines.size(); i++) {
        if (!reader.parsePipelineLine(lines.get(i).strip())) {
          throw new InputException("%s, line %,d: is not a piper command.", piper, i + 1);
        }
      }
    }
    return pipeline;
  }
}
