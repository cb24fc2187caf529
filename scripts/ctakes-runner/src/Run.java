package mcnuima.ctakes;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.apache.ctakes.core.pipeline.PipelineBuilder;
import org.apache.ctakes.typesystem.type.structured.DocumentPath;
import org.apache.ctakes.typesystem.type.textsem.IdentifiedAnnotation;
import org.apache.uima.UIMAException;
import org.apache.uima.analysis_engine.AnalysisEngine;
import org.apache.uima.collection.CollectionReader;
import org.apache.uima.fit.factory.AnalysisEngineFactory;
import org.apache.uima.fit.factory.CollectionReaderFactory;
import org.apache.uima.fit.util.JCasUtil;
import org.apache.uima.jcas.JCas;
import org.apache.uima.resource.ResourceConfigurationException;
import org.apache.uima.resource.ResourceInitializationException;
import org.apache.uima.util.CasCreationUtils;

/** Runs a pipeline over its documents. Unlike cTAKES's own runner, it goes on after a bad one. */
final class Run {
  static final int SOME_FAILED = 3;

  /** Deletes a note's output, if there is one. */
  interface OutputDeleter {
    void delete(Path note) throws IOException;
  }

  /** Returns the exit status. */
  static int run(PipelineBuilder pipeline, OutputDeleter outputs) throws IOException, UIMAException {
    CollectionReader reader = CollectionReaderFactory.createReader(pipeline.getReader());
    if (!reader.hasNext()) {
      throw new InputException("The input holds no documents.");
    }
    AnalysisEngine engine = createQuietly(pipeline);
    JCas cas =
        CasCreationUtils.createCas(List.of(reader.getMetaData(), engine.getMetaData())).getJCas();
    long documents = 0, failed = 0, matches = 0;
    while (reader.hasNext()) {
      cas.reset();
      documents++;
      try {
        reader.getNext(cas.getCas());
        deleteOutput(cas, outputs); // a file that is overwritten would keep its permissions
        engine.process(cas);
        matches += JCasUtil.select(cas, IdentifiedAnnotation.class).stream()
            .filter(annotation -> annotation.getOntologyConceptArr() != null)
            .count();
      } catch (IOException | UIMAException | RuntimeException fault) {
        failed++;
        String name = pathOf(cas).orElse(String.format("Document %,d", documents));
        System.err.println(name + ": " + describe(fault));
        deleteOutput(cas, outputs);
      }
    }
    engine.collectionProcessComplete();
    engine.destroy();
    System.err.printf(
        "Documents: %,d done, %,d failed. Annotations with concepts: %,d.%n",
        documents - failed, failed, matches);
    return failed == 0 ? 0 : SOME_FAILED;
  }

  /** The dependency parser prints dozens of lines while it loads its models. */
  private static AnalysisEngine createQuietly(PipelineBuilder pipeline)
      throws IOException, UIMAException {
    PrintStream out = System.out;
    System.setOut(new PrintStream(OutputStream.nullOutputStream()));
    try {
      return AnalysisEngineFactory.createEngine(pipeline.getAnalysisEngineDesc());
    } finally {
      System.setOut(out);
    }
  }

  private static Optional<String> pathOf(JCas cas) {
    return JCasUtil.select(cas, DocumentPath.class).stream()
        .map(DocumentPath::getDocumentPath)
        .findFirst();
  }

  private static void deleteOutput(JCas cas, OutputDeleter outputs) throws IOException {
    Optional<String> note = pathOf(cas);
    if (note.isPresent()) {
      outputs.delete(Path.of(note.get()));
    }
  }

  /** The cause of a failure. A crash is given by its place, since its message may quote a note. */
  static String describe(Throwable fault) {
    while (!(fault instanceof IOException) && fault.getCause() != null) {
      fault = fault.getCause();
    }
    if (fault instanceof ResourceInitializationException setup) {
      // cTAKES passes its own messages where UIMA expects the key of a message.
      boolean isKey = !String.valueOf(setup.getMessageKey()).contains(" ");
      return isKey ? setup.getMessage() : setup.getMessageKey();
    }
    if (fault instanceof ResourceConfigurationException) {
      return fault.getMessage();
    }
    if (fault instanceof FileSystemException) { // whose message may be only the path
      return fault.getClass().getSimpleName() + ": " + fault.getMessage();
    }
    if (fault instanceof IOException) {
      return fault.getMessage();
    }
    return fault.getClass().getName() + " at " + fault.getStackTrace()[0];
  }
}
