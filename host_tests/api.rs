//! The public API is what `docs/api.txt` records.
//!
//! The record comes from the source, with a line for each item, field, variant and impl. So it does
//! not depend on the toolchain. What is `#[doc(hidden)]` is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use quote::{ToTokens, quote};
use syn::{Attribute, Fields, FnArg, ImplItem, Item, ItemImpl, ItemMacro, Pat, UseTree, Visibility};

use crate::support::{Scratch, source};

const RECORD: &str = "docs/api.txt";
const UPDATE: &str = "XCLHOST_RECORD_API";

/// A path from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Name, Vec<Item>>,
    /// Where each public item is defined, and the shortest path by which a user reaches it.
    public: BTreeMap<Name, String>,
    lines: BTreeSet<String>,
}

fn api(directory: &Path) -> BTreeSet<String> {
    let mut parsed = Crate::default();
    parsed.add_module(directory, Name::new(), items_in(&directory.join("lib.rs")));
    parsed.export(&[], "");
    for (module, items) in parsed.modules.clone() {
        for item in &items {
            match item {
                Item::Impl(block) => parsed.record_impl(&module, block),
                Item::Macro(call) => parsed.record_macro(&module, call),
                _ => {}
            }
        }
    }
    parsed.lines
}

impl Crate {
    fn add_module(&mut self, directory: &Path, name: Name, mut items: Vec<Item>) {
        items.retain(|item| !matches!(item, Item::Mod(module) if has(&module.attrs, "#[cfg(test)]")));
        for item in &mut items {
            let Item::Mod(module) = item else { continue };
            let below = directory.join(module.ident.to_string());
            let file = Some(below.with_extension("rs")).filter(|file| file.exists()).unwrap_or(below.join("mod.rs"));
            let inner = module.content.take().map_or_else(|| items_in(&file), |(_, inner)| inner);
            self.add_module(&below, joined(&name, &module.ident), inner);
        }
        self.modules.insert(name, items);
    }

    /// Where what `path` means in `module` is defined, if that is in this crate.
    fn resolve(&self, module: &[String], path: &[String]) -> Option<Name> {
        let Some((first, rest)) = path.split_first() else { return Some(module.to_vec()) };
        let items = self.modules.get(module)?;
        let start = match first.as_str() {
            "crate" => Name::new(),
            "self" => module.to_vec(),
            "super" => module.split_last()?.1.to_vec(),
            _ if self.item(&joined(module, first)).is_some() => joined(module, first),
            _ => {
                let (_, target) =
                    items.iter().flat_map(imports).find(|(name, target)| name == first && target[0] != *name)?;
                self.resolve(module, &target)?
            }
        };
        self.resolve(&start, rest)
    }

    fn item(&self, definition: &[String]) -> Option<&Item> {
        let (name, module) = definition.split_last()?;
        self.modules.get(module)?.iter().find(|item| heading(item).is_some_and(|(_, _, own)| own == *name))
    }

    /// Records what `module` shows to a user, who reaches it by `prefix`.
    fn export(&mut self, module: &[String], prefix: &str) {
        let mut shown = Vec::new();
        for item in &self.modules[module] {
            match (item, heading(item)) {
                (Item::Use(import), _) if is_shown(&import.vis, &import.attrs) => shown.extend(imports(item)),
                (_, Some((visibility, attributes, name))) if is_shown(visibility, attributes) => {
                    shown.push((name.clone(), vec![name]));
                }
                _ => {}
            }
        }
        shown.sort_by_key(|(_, target)| {
            self.resolve(module, target).is_some_and(|found| self.modules.contains_key(&found))
        });
        for (name, target) in shown {
            let path = format!("{prefix}{name}");
            assert_ne!(name, "*", "export the items of {} by name", target.join("::"));
            match self.resolve(module, &target) {
                None => self.add(&path, format!("pub use {}", target.join("::"))),
                Some(definition) if self.public.contains_key(&definition) => {
                    self.add(&path, format!("pub use {}", self.public[&definition]));
                }
                Some(definition) => {
                    self.public.insert(definition.clone(), path.clone());
                    self.record_item(&definition, &path);
                }
            }
        }
    }

    fn record_item(&mut self, definition: &[String], path: &str) {
        let item = self.item(definition).unwrap().clone();
        for attribute in heading(&item).unwrap().1 {
            match attribute.meta.require_list() {
                Ok(list) if list.path.is_ident("derive") => {
                    let traits = list.tokens.to_string();
                    let traits = traits.split(',').filter_map(|name| name.rsplit(':').next());
                    traits.for_each(|name| self.add(path, format!("derives {}", name.trim())));
                }
                _ if is_part_of_the_api(attribute) => self.add(path, text(attribute)),
                _ => {}
            }
        }
        match item {
            Item::Mod(_) => {
                self.add(path, "pub mod".into());
                self.export(definition, &format!("{path}::"));
            }
            Item::Struct(syn::ItemStruct { ident, generics, fields, .. }) => {
                let (bounds, is_open) =
                    (&generics.where_clause, fields.iter().all(|field| is_shown(&field.vis, &field.attrs)));
                let privacy = if is_open { "" } else { ", with private fields" };
                self.add(path, format!("{}{privacy}", text(quote!(pub struct #ident #generics #bounds))));
                for (position, field) in
                    fields.iter().enumerate().filter(|(_, field)| is_shown(&field.vis, &field.attrs))
                {
                    let name = field.ident.as_ref().map_or(position.to_string(), ToString::to_string);
                    self.add(path, format!("field {name}: {}", text(&field.ty)));
                }
            }
            Item::Enum(syn::ItemEnum { ident, generics, variants, .. }) => {
                self.add(path, text(quote!(pub enum #ident #generics)));
                for (position, mut variant) in variants.into_iter().enumerate() {
                    variant.attrs.retain(is_part_of_the_api);
                    Fields::iter_mut(&mut variant.fields).for_each(|field| field.attrs.clear());
                    self.add(path, format!("variant {position}: {}", text(variant)));
                }
            }
            Item::Fn(function) => self.add(path, signature(function.sig)),
            other => self.add(path, text(without_docs(other.into_token_stream()))),
        }
    }

    /// The public items that some source names, or `None` if it names a private one.
    fn named_in(&self, module: &[String], code: &str) -> Option<Vec<String>> {
        let paths = code.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).map(|path| path.trim_matches(':'));
        let found =
            paths.filter_map(|path| self.resolve(module, &path.split("::").map(str::to_owned).collect::<Name>()));
        found.map(|definition| self.public.get(&definition).cloned()).collect()
    }

    fn record_impl(&mut self, module: &[String], block: &ItemImpl) {
        let ItemImpl { generics, self_ty, .. } = block;
        let of = block.trait_.as_ref().map(|(_, name, _)| quote!(#name for));
        let (bounds, conditions) =
            (&generics.where_clause, block.attrs.iter().filter(|&found| is_part_of_the_api(found)));
        let header = text(quote!(#(#conditions)* impl #generics #of #self_ty #bounds));
        let Some(owner) = self.named_in(module, &text(quote!(#of #self_ty))).and_then(|mut named| named.pop()) else {
            return;
        };
        if of.is_some() {
            self.add(&owner, header.clone());
        }
        for item in &block.items {
            let (attributes, member) = match item {
                ImplItem::Fn(method) if is_shown(&method.vis, &method.attrs) => {
                    (&method.attrs, signature(method.sig.clone()))
                }
                ImplItem::Const(syn::ImplItemConst { vis, attrs, ident, ty, .. }) if is_shown(vis, attrs) => {
                    (attrs, text(quote!(const #ident: #ty)))
                }
                ImplItem::Type(syn::ImplItemType { attrs, ident, ty, .. }) => (attrs, text(quote!(type #ident = #ty))),
                _ => continue,
            };
            let conditions: String = attributes.iter().filter(|&found| is_part_of_the_api(found)).map(text).collect();
            self.add(&owner, format!("{header} {{ {conditions}{member} }}"));
        }
    }

    /// Macros are not expanded. A call of one that implements a public trait is recorded as it is.
    fn record_macro(&mut self, module: &[String], call: &ItemMacro) {
        let body = self.modules[module].iter().find_map(|item| match item {
            Item::Macro(ItemMacro { ident: Some(name), mac, .. }) if call.mac.path.is_ident(name) => {
                Some(text(&mac.tokens))
            }
            _ => None,
        });
        let words: Vec<&str> = body.iter().flat_map(|body| body.split([' ', '>', '('])).collect();
        for pair in words.windows(2).filter(|pair| pair[1] == "for") {
            if let Some(owner) = self.named_in(module, pair[0]).and_then(|mut named| named.pop()) {
                self.add(&owner, format!("impl {} for {}", pair[0], text(&call.mac)));
            }
        }
    }

    fn add(&mut self, path: &str, what: String) {
        self.lines.insert(format!("{path}  {what}"));
    }
}

fn items_in(file: &Path) -> Vec<Item> {
    let code = fs::read_to_string(file).unwrap_or_else(|cause| panic!("{}: {cause}", file.display()));
    syn::parse_file(&code).unwrap_or_else(|cause| panic!("{}: {cause}", file.display())).items
}

fn joined(module: &[String], name: impl ToString) -> Name {
    [module, &[name.to_string()]].concat()
}

/// The visibility, attributes and name of an item that has a name.
fn heading(item: &Item) -> Option<(&Visibility, &[Attribute], String)> {
    match item {
        Item::Const(syn::ItemConst { vis, attrs, ident, .. })
        | Item::Enum(syn::ItemEnum { vis, attrs, ident, .. })
        | Item::Fn(syn::ItemFn { vis, attrs, sig: syn::Signature { ident, .. }, .. })
        | Item::Mod(syn::ItemMod { vis, attrs, ident, .. })
        | Item::Static(syn::ItemStatic { vis, attrs, ident, .. })
        | Item::Struct(syn::ItemStruct { vis, attrs, ident, .. })
        | Item::Trait(syn::ItemTrait { vis, attrs, ident, .. })
        | Item::Type(syn::ItemType { vis, attrs, ident, .. })
        | Item::Union(syn::ItemUnion { vis, attrs, ident, .. }) => Some((vis, attrs, ident.to_string())),
        _ => None,
    }
}

/// Each name that a `use` brings in, and its path.
fn imports(item: &Item) -> Vec<(String, Name)> {
    fn walk(tree: &UseTree, path: &[String]) -> Vec<(String, Name)> {
        match tree {
            UseTree::Path(step) => walk(&step.tree, &joined(path, &step.ident)),
            UseTree::Name(end) if end.ident == "self" => vec![(path[path.len() - 1].clone(), path.to_vec())],
            UseTree::Name(end) => vec![(end.ident.to_string(), joined(path, &end.ident))],
            UseTree::Rename(end) => vec![(end.rename.to_string(), joined(path, &end.ident))],
            UseTree::Glob(_) => vec![("*".into(), path.to_vec())],
            UseTree::Group(group) => group.items.iter().flat_map(|tree| walk(tree, path)).collect(),
        }
    }
    if let Item::Use(import) = item { walk(&import.tree, &[]) } else { Vec::new() }
}

fn has(attributes: &[Attribute], wanted: &str) -> bool {
    attributes.iter().any(|attribute| text(attribute) == wanted)
}

fn is_shown(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_)) && !has(attributes, "#[doc(hidden)]")
}

fn is_part_of_the_api(attribute: &Attribute) -> bool {
    ["cfg", "non_exhaustive", "repr", "serde"].iter().any(|name| attribute.path().is_ident(name))
}

/// From the `pub` on, which leaves out the attributes.
fn without_docs(item: impl IntoIterator<Item: ToTokens + ToString>) -> impl ToTokens {
    let tokens = item.into_iter().skip_while(|token| token.to_string() != "pub");
    quote!(#(#tokens)*)
}

fn signature(mut signature: syn::Signature) -> String {
    for input in &mut signature.inputs {
        // A caller does not see a `mut` on a parameter.
        if let FnArg::Typed(parameter) = input
            && let Pat::Ident(name) = &mut *parameter.pat
        {
            name.mutability = None;
        }
    }
    text(quote!(pub #signature))
}

/// The tokens on one line, spaced much as `rustfmt` would.
fn text(tokens: impl ToTokens) -> String {
    let mut text = tokens.to_token_stream().to_string();
    for mark in [":", ",", ";", "<", ">", "(", "!"] {
        text = text.replace(&format!(" {mark}"), mark);
    }
    for mark in ["::", "<", "&", "#", "!"] {
        text = text.replace(&format!("{mark} "), mark);
    }
    text.replace(",)", ")").replace("->(", "-> (")
}

#[test]
fn the_public_api_is_as_recorded() {
    let actual = api(&source("src"));
    if std::env::var_os(UPDATE).is_some() {
        fs::write(source(RECORD), actual.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
    let recorded: BTreeSet<String> = fs::read_to_string(source(RECORD)).unwrap().lines().map(str::to_owned).collect();
    let changes = differences(&recorded, &actual);
    assert!(
        changes.is_empty(),
        "the public API is not what {RECORD} records:\n{}\n\
         A line that goes may break a user's program, and one that comes is kept for good.\n\
         If that is meant, run `{UPDATE}=1 cargo test --test host api::` and commit the file.",
        changes.join("\n")
    );
}

fn differences(old: &BTreeSet<String>, new: &BTreeSet<String>) -> Vec<String> {
    let (gone, come) = (old.difference(new), new.difference(old));
    gone.map(|line| format!("- {line}")).chain(come.map(|line| format!("+ {line}"))).collect()
}

#[test]
fn the_record_follows_what_a_user_sees_and_nothing_else() {
    const INNER: &str = "/// Docs.
        #[derive(Clone)] #[non_exhaustive] pub struct Shown { pub field: u8, secret: u8 }
        pub struct Unreached;
        pub trait Marker {}
        macro_rules! mark { ($($type:ty),+) => { $(impl Marker for $type {})+ }; }
        mark!(u8);
        impl Shown { pub fn method(&self, number: u16) { body() } pub(crate) fn helper() {} }
        impl Unreached { pub fn other() {} }";
    let scratch = Scratch::new();
    let library = scratch.write("lib.rs", "mod inner; pub use self::inner::{Marker, Shown};");
    let api_of = |inner: &str| {
        scratch.write("inner.rs", inner);
        api(library.parent().unwrap())
    };
    let changes = |from: &str, to: &str| differences(&api_of(INNER), &api_of(&INNER.replace(from, to)));
    for (from, to) in [("Docs", "Words"), ("secret", "hidden"), ("body", "work"), ("helper", "aid"), ("other", "more")]
    {
        assert_eq!(changes(from, to), [""; 0], "{from}");
    }
    assert_eq!(changes("pub(crate)", "pub"), ["+ Shown  impl Shown { pub fn helper() }"]);
    assert_eq!(changes("#[non_exhaustive]", ""), ["- Shown  #[non_exhaustive]"]);
    assert_eq!(changes("(Clone)", "()").first().unwrap(), "- Shown  derives Clone");
    for (from, to) in [("u16", "u32"), ("field: u8", "field: i8"), ("mark!(u8)", "mark!(i8)")] {
        assert_eq!(changes(from, to).len(), 2, "{from}");
    }
}

/// The source does not show these.
const _: () = {
    use xclhost::*;
    const fn shareable<T: Send + Sync + Unpin>() {}
    shareable::<(Manifest, Follower, Devices, Device, Kernel, Slot, Source, NdRange, Trace, Xclbin, Error)>();
    shareable::<(Buffer<u8>, InFlight<u8>, ReadGuard<u8>, WriteGuard<u8>, Launch<()>, Elementwise, Pipeline<()>)>();
};
