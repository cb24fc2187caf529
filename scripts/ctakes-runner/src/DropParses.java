package mcnuima.ctakes;

import org.apache.ctakes.typesystem.type.syntax.ConllDependencyNode;
import org.apache.ctakes.typesystem.type.textsem.Predicate;
import org.apache.ctakes.typesystem.type.textsem.SemanticArgument;
import org.apache.ctakes.typesystem.type.textsem.SemanticRoleRelation;
import org.apache.uima.fit.component.JCasAnnotator_ImplBase;
import org.apache.uima.jcas.JCas;

/**
 * Removes the parses that the assertion classifiers have read.
 *
 * <p>They would make the XMI much larger, and a node for half of an emoji cannot be written at all.
 */
public final class DropParses extends JCasAnnotator_ImplBase {
  @Override
  public void process(JCas cas) {
    cas.removeAllIncludingSubtypes(ConllDependencyNode.type);
    cas.removeAllIncludingSubtypes(Predicate.type);
    cas.removeAllIncludingSubtypes(SemanticArgument.type);
    cas.removeAllIncludingSubtypes(SemanticRoleRelation.type);
  }
}
