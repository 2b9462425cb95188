//! No files of a crate import each other in a circle, so each can be understood from those below it.
//!
//! A file depends on the file that defines each item that it names, in a `use` or by a path, however
//! many re-exports lie between. Declaring a module, or only re-exporting an item, is no dependency.
//! Test code is left out. Method calls are not seen, and neither are paths in a macro's arguments.
//!
//! `cargo-modules` was not tried: it has rust-analyzer built in, which CI has no time to compile.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, ItemUse, UseTree, Visibility};

use crate::support::{Scratch, files_in, source};

/// A path such as `super::slot::Slot`, split at its colons.
type Names = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The path that each name stands for, from the module's `use` declarations.
    imports: BTreeMap<String, Names>,
    /// The paths of the items that its code uses, as they are written.
    uses: Vec<Names>,
}

/// The modules of one crate, by their paths from its root.
#[derive(Default)]
struct Crate {
    modules: BTreeMap<Names, Module>,
    /// The module that is being read.
    current: Names,
    /// The directory of the crate's root file.
    directory: PathBuf,
}

impl Crate {
    fn read(root: &Path) -> Self {
        let mut this = Self { directory: root.parent().unwrap().to_owned(), ..Self::default() };
        this.read_file(root);
        this
    }

    fn read_file(&mut self, file: &Path) {
        self.module().file = file.to_owned();
        self.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
    }

    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    fn read_use(&mut self, tree: &UseTree, prefix: &[String], is_re_export: bool) {
        let below = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(step) => return self.read_use(&step.tree, &below(&step.ident), is_re_export),
            UseTree::Group(group) => {
                for item in &group.items {
                    self.read_use(item, prefix, is_re_export);
                }
                return;
            }
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix.last().unwrap().clone(), prefix.to_vec()),
            UseTree::Name(leaf) => (leaf.ident.to_string(), below(&leaf.ident)),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), below(&leaf.ident)),
            UseTree::Glob(_) => return self.module().uses.push([prefix, &["*".to_owned()]].concat()),
        };
        if !is_re_export {
            self.module().uses.push(path.clone());
        }
        self.module().imports.insert(name, path);
    }

    /// The module that defines the item at `path`, as written in the module `from`. It is `None` for a
    /// whole module, and for an import from another crate. An unknown name counts as the module's own.
    fn definer(&self, from: &[String], path: &[String]) -> Option<Names> {
        let (first, rest) = path.split_first()?;
        let child = [from, std::slice::from_ref(first)].concat();
        let import = self.modules[from].imports.get(first);
        match (first.as_str(), import) {
            ("crate", _) => self.definer(&[], rest),
            ("self", _) => self.definer(from, rest),
            ("super", _) => self.definer(&from[..from.len() - 1], rest),
            // A function may be re-exported under its module's name. At the end of a path, the name is the function.
            _ if self.modules.contains_key(&child) && (import.is_none() || !rest.is_empty()) => {
                self.definer(&child, rest)
            }
            (_, Some(import)) if self.is_in_crate(from, import) => self.definer(from, &[import, rest].concat()),
            (_, Some(_)) => None,
            (_, None) => Some(from.to_vec()),
        }
    }

    fn is_in_crate(&self, from: &[String], path: &[String]) -> bool {
        ["crate", "self", "super"].contains(&path[0].as_str())
            || self.modules.contains_key(&[from, &path[..1]].concat())
    }

    /// For each file, the other files that it depends on.
    fn dependencies(&self) -> BTreeMap<&Path, BTreeSet<&Path>> {
        let mut dependencies: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
        for (name, module) in &self.modules {
            let definers = module.uses.iter().filter_map(|path| self.definer(name, path));
            let files = definers.map(|definer| self.modules[&definer].file.as_path());
            dependencies.entry(&module.file).or_default().extend(files.filter(|file| *file != module.file));
        }
        dependencies
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let is_test = |attribute: &Attribute| {
        let condition = attribute.meta.require_list().map(|list| list.tokens.to_string()).unwrap_or_default();
        attribute.path().is_ident("cfg") && (condition == "test" || condition.starts_with("all (test"))
    };
    attributes.iter().any(is_test)
}

impl Visit<'_> for Crate {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(syn::ItemMod { attrs, .. })
            | Item::Use(syn::ItemUse { attrs, .. })
            | Item::Fn(syn::ItemFn { attrs, .. })
            | Item::Impl(syn::ItemImpl { attrs, .. })
                if is_for_tests(attrs) => {}
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        let parent_file = self.module().file.clone();
        self.current.push(item.ident.to_string());
        if item.content.is_some() {
            self.module().file = parent_file;
            visit::visit_item_mod(self, item);
        } else {
            let base = self.directory.join(self.current.join("/"));
            let file = base.with_extension("rs");
            self.read_file(&if file.exists() { file } else { base.join("mod.rs") });
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.read_use(&item.tree, &[], !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Names = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        // One name in lower case is most often a variable. If it is an imported function, its `use` counts.
        if names.len() > 1 || names[0].starts_with(char::is_uppercase) {
            self.module().uses.push(names);
        }
        visit::visit_path(self, path);
    }
}

/// Each dependency that is part of a circle, as `a.rs -> b.rs`.
fn circular_imports(root: &Path) -> Vec<String> {
    let this = Crate::read(root);
    let dependencies = this.dependencies();
    let reaches = |start: &Path, goal: &Path| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(file) = pending.pop() {
            pending.extend(dependencies[file].iter().copied().filter(|next| seen.insert(*next)));
        }
        seen.contains(goal)
    };
    let name = |file: &Path| file.strip_prefix(&this.directory).unwrap().display().to_string();
    let mut found = Vec::new();
    for (file, others) in &dependencies {
        for other in others.iter().filter(|other| reaches(other, file)) {
            found.push(format!("{} -> {}", name(file), name(other)));
        }
    }
    found
}

#[test]
fn no_files_of_a_crate_import_each_other_in_a_circle() {
    let mut roots = vec![source("src/lib.rs"), source("src/bin/xclhost/main.rs")];
    roots.extend(files_in(source("crates")).into_iter().map(|directory| directory.join("src/lib.rs")));
    let mut report = String::new();
    for root in roots {
        let found = circular_imports(&root);
        if !found.is_empty() {
            report += &format!("\nbeside {}:\n  {}", root.display(), found.join("\n  "));
        }
    }
    assert!(report.is_empty(), "these imports are parts of circles{report}");
}

#[test]
fn a_circle_is_found_through_a_re_export_and_through_a_parent() {
    let scratch = Scratch::new();
    let root = scratch.write("lib.rs", "mod a; mod b; pub use self::{a::A, b::B};");
    scratch.write("a.rs", "use crate::B; pub struct A(B);");
    scratch.write("b/mod.rs", "mod c; pub struct B(c::C); #[cfg(test)] mod tests { use crate::A; }");
    scratch.write("b/c.rs", "use std::fs; pub struct C(fs::File);");
    assert_eq!(circular_imports(&root), [""; 0]);

    scratch.write("b/c.rs", "pub struct C(Box<crate::A>);");
    assert_eq!(circular_imports(&root), ["a.rs -> b/mod.rs", "b/c.rs -> a.rs", "b/mod.rs -> b/c.rs"]);
    scratch.write("b/c.rs", "use super::*; pub struct C(Box<B>);");
    assert_eq!(circular_imports(&root), ["b/c.rs -> b/mod.rs", "b/mod.rs -> b/c.rs"]);
}
