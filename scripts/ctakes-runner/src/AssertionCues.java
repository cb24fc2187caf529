package mcnuima.ctakes;

import java.util.regex.Pattern;
import org.apache.ctakes.typesystem.type.constants.CONST;
import org.apache.ctakes.typesystem.type.textsem.IdentifiedAnnotation;
import org.apache.ctakes.typesystem.type.textsem.MedicationMention;
import org.apache.ctakes.typesystem.type.textspan.Sentence;
import org.apache.uima.fit.component.JCasAnnotator_ImplBase;
import org.apache.uima.fit.util.JCasUtil;
import org.apache.uima.jcas.JCas;

/**
 * Marks a mention as a relative's, conditional or uncertain, by a cue earlier in its sentence.
 *
 * <p>cTAKES's classifiers miss even "Her mother has diabetes" and "Return if fever develops". As in
 * ConText (Harkema et al., 2009), a cue holds until the sentence ends or turns to something else.
 */
public final class AssertionCues extends JCasAnnotator_ImplBase {
  private static final int REACH = 120; // in characters

  private static final String RELATIVE =
      "(?:(?:grand)?(?:mother|father|parent|son|daughter)|mom|dad|sister|brother|sibling|aunt|uncle"
          + "|cousin|niece|nephew|wife|husband)s?";
  private static final String HAS =
      "(?:(?:who|also|both|all|each) )*(?:has|have|had|died|passed away|developed|suffer(?:s|ed)"
          + "|with|(?:was|were) diagnosed)"
          // "Her mother has noticed a rash" tells of the patient.
          + "(?! (?:not |also |been )*(?:notic|not(?:ed|ing)|observ|seen|giv|tried|us(?:ed|ing)"
          + "|report|concern|brought|question))";
  private static final Pattern FAMILY =
      cue(RELATIVE + " " + HAS + "|family history", "but|however|patient|he|she|him");
  private static final Pattern CONDITION =
      cue(
          "(?<!as |even )if(?! (?:needed|necessary|possible|any,))|unless|in case of"
              + "|in the event of|should (?:he|she|you|they|there|the patient)"
              + "|(?:call|return|watch|monitor)(?: \\w+){0,3} for (?:any|worsening|signs of)",
          "but|however|because|since|then|will|would|should|can|may");
  private static final Pattern DOUBT =
      Pattern.compile(
          "\\b(?:(?<!as |if )possibl[ey]|probabl[ey]|suspected|questionable|rule out|r/o"
              + "|(?:suspicious|concern(?:ing)?) for|(?:may|might|could) (?:have|be|represent))"
              + " (?:[\\w-]+ ){0,2}$",
          Pattern.CASE_INSENSITIVE);
  // The patient would react to such a drug, and does not take it.
  private static final Pattern ALLERGY_TO =
      cue("allerg(?:ic|y|ies) to", "but|however|he|she|takes?|taking|on|was|so|given|with");
  private static final Pattern ALLERGY = Pattern.compile("(?i)[ -]allerg(?:y|ies|ic)\\b(?!\\s*:)");

  /** Matches a text that ends within the scope of one of these cues. */
  private static Pattern cue(String cues, String terminators) {
    String scope = "(?:(?!\\b(?:" + terminators + ")\\b)[^;:])*$";
    return Pattern.compile("\\b(?:" + cues + ")\\b" + scope, Pattern.CASE_INSENSITIVE);
  }

  @Override
  public void process(JCas cas) {
    String text = cas.getDocumentText();
    for (Sentence sentence : JCasUtil.select(cas, Sentence.class)) {
      for (var mention : JCasUtil.selectCovered(IdentifiedAnnotation.class, sentence)) {
        if (mention.getOntologyConceptArr() == null) {
          continue;
        }
        int begin = Math.max(sentence.getBegin(), mention.getBegin() - REACH);
        String before = text.substring(begin, mention.getBegin()).replaceAll("\\s+", " ");
        if (FAMILY.matcher(before).find()) {
          mention.setSubject(CONST.ATTR_SUBJECT_FAMILY_MEMBER);
        }
        boolean isAllergen =
            mention instanceof MedicationMention
                && (ALLERGY_TO.matcher(before).find()
                    || ALLERGY.matcher(text).region(mention.getEnd(), text.length()).lookingAt());
        if (isAllergen || CONDITION.matcher(before).find()) {
          mention.setConditional(true);
        }
        if (DOUBT.matcher(before).find()) {
          mention.setUncertainty(CONST.NE_UNCERTAINTY_PRESENT);
        }
      }
    }
  }
}
