import java.sql.Connection;
import java.sql.DriverManager;

/** Has HSQLDB write a small dictionary with cTAKES's tables. Usage: WriteDictionary PATH */
public class WriteDictionary {
  public static void main(String[] args) throws Exception {
    try (Connection db = DriverManager.getConnection("jdbc:hsqldb:file:" + args[0], "sa", "")) {
      for (String table : new String[] {
          "CUI_TERMS(CUI BIGINT, RINDEX INT, TCOUNT INT, TEXT VARCHAR(255), RWORD VARCHAR(48))",
          "TUI(CUI BIGINT, TUI INT)",
          "PREFTERM(CUI BIGINT, PREFTERM VARCHAR(511))",
          "SNOMEDCT_US(CUI BIGINT, SNOMEDCT_US BIGINT)",
          "\"MED-RT\"(CUI BIGINT, \"MED-RT\" VARCHAR(48))",
          "ICD9CM(CUI BIGINT, ICD9CM DOUBLE)",
          "NOTES(AUTHOR VARCHAR(9), AMOUNT DECIMAL(9, 2))"}) {
        db.createStatement().execute("CREATE TABLE " + table);
      }
      db.createStatement().execute("CREATE INDEX IDX_CUI_TERMS ON CUI_TERMS(RWORD)");
      insert(db, "CUI_TERMS", 25281, 0, 3, "m\u00e9ni\u00e8re 's disease", "m\u00e9ni\u00e8re");
      insert(db, "CUI_TERMS", 25281, 0, 5, "vertigo ', 0, ' (\"aural\")", "vertigo");
      insert(db, "CUI_TERMS", 15967, 0, 2, "\ud83e\udd12 c:\\users\\" + "u0041\nfever", "fever");
      insert(db, "CUI_TERMS", 100000007, 0, 1, "site prefix", "site");
      insert(db, "TUI", 25281, 47);
      insert(db, "TUI", 15967, 0);
      insert(db, "PREFTERM", 25281, "M\u00e9ni\u00e8re's Disease");
      insert(db, "PREFTERM", 99, "Has no term");
      insert(db, "SNOMEDCT_US", 25281, 13445001);
      insert(db, "SNOMEDCT_US", 15967, 900000000000207008L);
      insert(db, "\"MED-RT\"", 25281, "007");
      insert(db, "\"MED-RT\"", 15967, null);
      insert(db, "ICD9CM", 25281, 386.00);
      insert(db, "NOTES", "nobody", 1);
      db.createStatement().execute("SHUTDOWN");
    }
  }

  static void insert(Connection db, String table, Object... values) throws Exception {
    String marks = "?" + ",?".repeat(values.length - 1);
    var statement = db.prepareStatement("INSERT INTO " + table + " VALUES(" + marks + ")");
    for (int i = 0; i < values.length; i++) {
      statement.setObject(i + 1, values[i]);
    }
    statement.execute();
  }
}
