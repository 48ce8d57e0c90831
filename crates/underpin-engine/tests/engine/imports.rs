//! Reads from a crate's source which module imports which. It works on tokens, so it also sees
//! the paths inside macro calls.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path. A module's path starts below `crate`.
pub(crate) type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// Each name that a `use` brings in, with the path as written.
    aliases: BTreeMap<String, Segments>,
    paths: Vec<Segments>,
}

/// The modules of one crate, without those under `#[cfg(test)]`.
#[derive(Default)]
pub(crate) struct Modules(BTreeMap<Segments, Module>);

/// For each module, the siblings that it or a module inside it imports, each with one example.
pub(crate) type Imports = BTreeMap<Segments, BTreeMap<Segments, String>>;

impl Modules {
    pub(crate) fn read(src: &Path) -> Self {
        let mut modules = Self::default();
        modules.file(src, Vec::new(), "lib.rs".into());
        modules
    }

    pub(crate) fn top_level(&self) -> Vec<&str> {
        self.0.keys().filter(|path| path.len() == 1).map(|path| path[0].as_str()).collect()
    }

    pub(crate) fn imports(&self) -> Imports {
        let mut imports = Imports::new();
        for (from, module) in &self.0 {
            for path in &module.paths {
                let Some(to) = self.resolve(from, path) else { continue };
                if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    let example = format!("{} names {}", module.file.display(), path.join("::"));
                    let siblings = imports.entry(from[..=depth].to_vec()).or_default();
                    siblings.entry(to[..=depth].to_vec()).or_insert(example);
                }
            }
        }
        imports
    }

    /// The module that defines what `path` names, or `None` if that is in another crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut at = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], &path[index..=index]].concat();
            match (name.as_str(), self.0[&at].aliases.get(name)) {
                ("crate", _) => at.clear(),
                ("super", _) => _ = at.pop(),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => at = child,
                // In `use glob::glob`, the first segment is the other crate.
                (_, Some(alias)) if alias[0] != *name => {
                    return self.resolve(&at, &[alias, &path[index + 1..]].concat());
                }
                (_, Some(_)) => return None,
                (_, None) => return (index > 0).then_some(at),
            }
        }
        Some(at)
    }

    fn file(&mut self, src: &Path, at: Segments, file: PathBuf) {
        let tokens = fs_err::read_to_string(src.join(&file)).unwrap().parse().unwrap();
        self.0.insert(at.clone(), Module { file, ..Module::default() });
        self.scan(src, &at, tokens);
    }

    fn scan(&mut self, src: &Path, at: &Segments, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = after;
            let module = self.0.get_mut(at).unwrap();
            match (first, after) {
                _ if is_test_gate(first) => {
                    rest = &rest[rest.iter().position(ends_item).unwrap() + 1..];
                }
                (TokenTree::Group(group), _) => self.scan(src, at, group.stream()),
                (TokenTree::Ident(word), [TokenTree::Ident(name), body, ..]) if word == "mod" => {
                    rest = &rest[2..];
                    let child = [&at[..], &[name.to_string()]].concat();
                    if let TokenTree::Group(body) = body {
                        let file = module.file.clone();
                        self.0.insert(child.clone(), Module { file, ..Module::default() });
                        self.scan(src, &child, body.stream());
                    } else {
                        let folder = PathBuf::from_iter(&child);
                        let files = [folder.with_extension("rs"), folder.join("mod.rs")];
                        let file = files.into_iter().find(|file| src.join(file).exists());
                        self.file(src, child, file.unwrap());
                    }
                }
                (TokenTree::Ident(word), [next, ..]) if word == "use" && !is(next, '<') => {
                    let end = rest.iter().position(|token| is(token, ';')).unwrap();
                    module.use_tree(Vec::new(), &rest[..end]);
                    rest = &rest[end..];
                }
                (TokenTree::Ident(word), _) => {
                    let mut path = vec![word.to_string()];
                    while let [a, b, TokenTree::Ident(next), after @ ..] = rest
                        && is(a, ':')
                        && is(b, ':')
                    {
                        path.push(next.to_string());
                        rest = after;
                    }
                    module.paths.extend((path.len() > 1).then_some(path));
                }
                _ => {}
            }
        }
    }
}

impl Module {
    fn use_tree(&mut self, mut path: Segments, tokens: &[TokenTree]) {
        let mut rename = None;
        for token in tokens {
            match token {
                TokenTree::Group(group) => {
                    let inner = Vec::from_iter(group.stream());
                    for tree in inner.split(|token| is(token, ',')).filter(|t| !t.is_empty()) {
                        self.use_tree(path.clone(), tree);
                    }
                    return;
                }
                TokenTree::Ident(word) if word == "as" => {
                    rename = tokens.last().map(ToString::to_string);
                    break;
                }
                TokenTree::Ident(word) if word == "self" && !path.is_empty() => {}
                TokenTree::Ident(word) => path.push(word.to_string()),
                // The names that such a glob brings in could not be followed.
                _ if is(token, '*') => assert!(
                    path.last().unwrap().starts_with(char::is_uppercase),
                    "{} imports all of a module: list the names instead",
                    self.file.display()
                ),
                _ => {}
            }
        }
        self.aliases.insert(rename.or(path.last().cloned()).unwrap(), path.clone());
        self.paths.push(path);
    }
}

fn is(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn is_test_gate(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket)
        && token.to_string().replace(' ', "") == "[cfg(test)]"
}

fn ends_item(token: &TokenTree) -> bool {
    is(token, ';')
        || matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace)
}
