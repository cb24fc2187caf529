package mcnuima.ctakes;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;

/** The checksums of a model's files, as mcn_uima/model/checksums.py computes them. */
final class Checksums {
  private static final String CRC = "crc32:";
  private static final int SAMPLE_BYTES = 1 << 16, SAMPLES = 512;

  static boolean matches(Path file, String checksum) throws IOException, NoSuchAlgorithmException {
    return checksum.equals(checksum.startsWith(CRC) ? crc(file) : sampledSha256(file));
  }

  private static String crc(Path file) throws IOException {
    CRC32 crc = new CRC32();
    try (InputStream stream = new CheckedInputStream(Files.newInputStream(file), crc)) {
      stream.transferTo(OutputStream.nullOutputStream());
    }
    return String.format("%s%08x", CRC, crc.getValue());
  }

  private static String sampledSha256(Path file) throws IOException, NoSuchAlgorithmException {
    long size = Files.size(file);
    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    digest.update(Long.toString(size).getBytes(StandardCharsets.US_ASCII));
    if (size <= SAMPLE_BYTES * SAMPLES) {
      digest.update(Files.readAllBytes(file));
    } else {
      try (RandomAccessFile reader = new RandomAccessFile(file.toFile(), "r")) {
        byte[] sample = new byte[SAMPLE_BYTES];
        for (int i = 0; i < SAMPLES; i++) {
          reader.seek((size - SAMPLE_BYTES) * i / (SAMPLES - 1));
          reader.readFully(sample);
          digest.update(sample);
        }
      }
    }
    return HexFormat.of().formatHex(digest.digest(), 0, 16);
  }
}
