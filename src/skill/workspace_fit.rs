//! Tells from a workspace's file names which skills suit it.

use std::collections::BTreeSet;
use std::path::Path;

use super::patterns;
use crate::base::name::Name;
use crate::base::text;

/// The endings of file names that show a technology, with the words that skills' names use for it.
/// Few skills state file patterns, so for most this is the only sign.
const MARKERS: &[(&str, &[&str])] = &[
    (".bicep", &["bicep", "azure"]),
    (".cpp", &["cpp"]),
    (".csproj", &["csharp", "dotnet"]),
    (".ipynb", &["jupyter"]),
    (".java", &["java"]),
    (".jsx", &["react"]),
    (".kt", &["kotlin"]),
    (".php", &["php"]),
    (".prisma", &["prisma"]),
    (".py", &["python"]),
    (".sol", &["solidity"]),
    (".sql", &["sql"]),
    (".svelte", &["svelte"]),
    (".swift", &["swift"]),
    (".tf", &["terraform"]),
    (".tsx", &["react"]),
    (".vue", &["vue"]),
    ("angular.json", &["angular"]),
    ("cargo.toml", &["rust"]),
    ("chart.yaml", &["helm", "kubernetes"]),
    ("dockerfile", &["docker"]),
    ("gemfile", &["ruby", "rails"]),
    ("go.mod", &["go", "golang"]),
    ("manage.py", &["django"]),
    ("mix.exs", &["elixir"]),
    ("next.config.js", &["nextjs"]),
    ("next.config.ts", &["nextjs"]),
    ("package.json", &["javascript", "nodejs"]),
    ("playwright.config.ts", &["playwright"]),
    ("pom.xml", &["java", "maven"]),
    ("pubspec.yaml", &["flutter", "dart"]),
    ("pyproject.toml", &["python"]),
    ("tsconfig.json", &["typescript"]),
];

/// A sample of a workspace's files, and the technologies that they show.
#[derive(Default)]
pub struct WorkspaceFit {
    files: Vec<String>,
    technologies: BTreeSet<&'static str>,
}

impl WorkspaceFit {
    /// Samples about `most` of the workspace's shallowest entries.
    pub fn of(workspace: &Path, most: usize) -> Self {
        let files: Vec<_> =
            patterns::sample(workspace, most).iter().map(|it| it.to_lowercase()).collect();
        let shown =
            MARKERS.iter().filter(|(ending, _)| files.iter().any(|it| it.ends_with(ending)));
        Self { technologies: shown.flat_map(|(_, words)| *words).copied().collect(), files }
    }

    /// The skills that have a pattern matching one of the files.
    pub fn by_patterns(&self, patterns: Vec<(Name, Vec<String>)>) -> BTreeSet<Name> {
        patterns::matching(patterns, &self.files)
    }

    /// Whether a skill is named after a technology that the workspace uses.
    pub fn suits_name(&self, name: &Name) -> bool {
        text::words(name.as_str()).any(|word| self.technologies.contains(word))
    }
}
