// A plug-in for clang-tidy 16. Without it, every check walks all of the system headers, for
// findings that are then thrown away, and that takes most of the time.

#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>

#include <vector>

namespace {

using clang::ast_matchers::MatchFinder;

class OwnCodeOnly : public clang::tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(MatchFinder* finder) override {
    finder->addMatcher(clang::ast_matchers::translationUnitDecl(), this);
  }

  // The translation unit is matched before the walk goes into it.
  void check(const MatchFinder::MatchResult& match) override {
    std::vector<clang::Decl*> own;
    for (clang::Decl* declaration : match.Context->getTranslationUnitDecl()->decls()) {
      const clang::SourceLocation place = declaration->getLocation();
      if (place.isValid() && !match.SourceManager->isInSystemHeader(place)) {
        own.push_back(declaration);
      }
    }
    match.Context->setTraversalScope(own);
  }
};

class Module : public clang::tidy::ClangTidyModule {
 public:
  void addCheckFactories(clang::tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<OwnCodeOnly>("tuned-own-code-only");
  }
};

const clang::tidy::ClangTidyModuleRegistry::Add<Module> entry("tuned", "Skips system headers.");

}  // namespace
