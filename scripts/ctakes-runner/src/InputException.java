package mcnuima.ctakes;

import java.io.IOException;

/** A fault in the user's arguments or files. Its message names the cause, and quotes no note. */
final class InputException extends IOException {
  InputException(String format, Object... values) {
    super(String.format(format, values));
  }
}
