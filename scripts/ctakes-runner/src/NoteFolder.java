package mcnuima.ctakes;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Checks a folder of notes for subfolders that are lost, which cTAKES's reader passes over. */
final class NoteFolder {
  /** A broken link whose name ends in one of the extensions is a note, and fails as one. */
  static void check(Path folder, List<String> extensions) throws IOException {
    List<Path> paths;
    try (Stream<Path> listing = Files.list(folder)) {
      paths = listing.filter(path -> !path.getFileName().toString().startsWith(".")).toList();
    }
    for (Path path : paths) {
      if (Files.isDirectory(path)) {
        check(path, extensions);
      } else if (!Files.exists(path) && extensions.stream().noneMatch(path.toString()::endsWith)) {
        throw new InputException(
            "%s: cannot be read, and may be a folder of notes. Is a drive not mounted?", path);
      }
    }
  }
}
