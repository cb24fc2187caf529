package mcnuima.ctakes;

import java.io.File;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import org.apache.ctakes.core.cr.AbstractFileTreeReader;
import org.apache.uima.UimaContext;
import org.apache.uima.jcas.JCas;
import org.apache.uima.resource.ResourceInitializationException;

/**
 * Reads plain-text notes so that offsets count each file's own characters.
 *
 * <p>cTAKES's FileTreeReader drops bytes that are not UTF-8, and adds a line break at the end.
 */
public final class NoteReader extends AbstractFileTreeReader {
  /** What cTAKES's XMI writer refuses, and the byte-order mark, which would join the first word. */
  private static final Pattern BLANKED =
      Pattern.compile("[\\x01-\\x08\\x0B\\x0C\\x0E-\\x1F\\uFEFF\\uFFFE\\uFFFF]");

  @Override
  public void initialize(UimaContext context) throws ResourceInitializationException {
    super.initialize(context);
    if (getRootDir().isDirectory()) {
      getFiles().removeIf(this::isInHiddenFolder);
    }
  }

  private boolean isInHiddenFolder(File file) {
    Path relative = getRootDir().toPath().relativize(file.toPath());
    return (File.separator + relative).contains(File.separator + ".");
  }

  @Override
  protected void readFile(JCas cas, File file) throws IOException {
    Charset encoding = Charset.forName(getValidEncoding());
    try {
      String text = Files.readString(file.toPath(), encoding);
      if (text.indexOf('\0') < 0) {
        cas.setDocumentText(BLANKED.matcher(text).replaceAll(" "));
        return;
      }
    } catch (CharacterCodingException fault) {
      // The message below covers this too.
    }
    throw new InputException(
        "is not %s text. If it is a note, pass --encoding, such as windows-1252 or UTF-16.",
        encoding);
  }
}
