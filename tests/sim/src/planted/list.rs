//! Reading `planted.txt`, and making its substitutions.

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/planted.txt");

pub struct List {
    pub bugs: Vec<Bug>,
    pub edits: Vec<Edit>,
}

pub struct Bug {
    pub name: &'static str,
    pub what: &'static str,
    pub finder: Option<Finder>,
}

/// What fails with a bug, and passes without it.
#[derive(Clone, Copy)]
pub enum Finder {
    Seed(u64),
    /// A test program, and part of a test's name.
    Test(&'static str, &'static str),
}

impl Finder {
    fn read(text: &'static str) -> Option<Self> {
        match text.split(' ').collect::<Vec<_>>()[..] {
            ["seed", seed] => Some(Self::Seed(seed.parse().ok()?)),
            ["test", program, name] => Some(Self::Test(program, name)),
            _ => None,
        }
    }
}

/// Writes into the list that `seed` finds `bug`, in place of whatever did.
pub fn record(bug: &str, seed: u64) -> std::io::Result<()> {
    let (all, heading) = (std::fs::read_to_string(PATH)?, format!("bug {bug}:"));
    let (mut lines, mut text) = (all.lines().peekable(), String::new());
    while let Some(line) = lines.next() {
        text += &format!("{line}\n");
        if line.starts_with(&heading) {
            lines.next_if(|next| next.starts_with("by "));
            text += &format!("by seed {seed}\n");
        }
    }
    std::fs::write(PATH, text)
}

pub struct Edit {
    pub line: usize,
    pub file: &'static str,
    bug: &'static str,
    old: &'static str,
    new: String,
}

impl List {
    pub fn read() -> Result<Self, String> {
        let (mut bugs, mut edits, mut file) = (Vec::<Bug>::new(), Vec::<Edit>::new(), "");
        let all = std::fs::read_to_string(PATH).map_err(|error| format!("{PATH}: {error}"))?;
        for (line, text) in (1..).zip(all.leak().lines()) {
            let (verb, rest) = text.split_once(' ').unwrap_or((text, ""));
            match (verb, rest.split_once(": "), edits.last_mut()) {
                ("" | "#", ..) => {}
                ("bug", Some((name, what)), _) => bugs.push(Bug {
                    name,
                    what,
                    finder: None,
                }),
                ("by", ..) if Finder::read(rest).is_some() && !bugs.is_empty() => {
                    bugs.last_mut().expect("there is one").finder = Finder::read(rest);
                }
                ("in", ..) => file = rest,
                ("-", ..) if !rest.is_empty() => edits.push(Edit {
                    line,
                    file,
                    bug: bugs.last().map_or("", |bug| bug.name),
                    old: rest,
                    new: String::new(),
                }),
                ("+", _, Some(edit)) => edit.new += rest,
                _ => return Err(format!("planted.txt:{line}: cannot read {text:?}")),
            }
        }
        Ok(Self { bugs, edits })
    }
}

impl Edit {
    /// White space is ignored, so that rustfmt may break the line anew.
    pub fn apply(&self, text: &mut String) -> Result<(), String> {
        let solid = |text: &str| -> (Vec<usize>, Vec<u8>) {
            let bytes = text.bytes().enumerate();
            bytes.filter(|it| !it.1.is_ascii_whitespace()).unzip()
        };
        let ((places, all), (_, old)) = (solid(text), solid(self.old));
        let starts = (0..all.len()).filter(|start| all[*start..].starts_with(&old));
        let [start] = starts.collect::<Vec<_>>()[..] else {
            return Err(format!(
                "planted.txt:{}: `{}` no longer stands exactly once in {}; fit the bug to the new code",
                self.line, self.old, self.file
            ));
        };
        let found = places[start]..=places[start + old.len() - 1];
        let switch = match self.file.ends_with(".lua") {
            true => format!("(PLANTED == '{}')", self.bug),
            false => format!("crate::planted().eq({:?})", self.bug),
        };
        let new = (self.new.replace("BUG", &switch)).replace("OLD", &text[found.clone()]);
        text.replace_range(found, &new);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(text: &str) -> Result<String, String> {
        let edit = Edit {
            line: 7,
            file: "a.lua",
            bug: "b",
            old: "x < y",
            new: "OLD or BUG".into(),
        };
        let mut text = text.to_owned();
        edit.apply(&mut text).map(|()| text)
    }

    #[test]
    fn a_substitution_ignores_white_space() {
        let text = applied("if x\n  < y then").unwrap();
        assert_eq!(text, "if x\n  < y or (PLANTED == 'b') then");
    }

    #[test]
    fn text_that_is_gone_or_stands_twice_is_an_error_that_names_its_line() {
        for text in ["x > y", "x < y, x<y"] {
            assert!(applied(text).unwrap_err().starts_with("planted.txt:7:"));
        }
    }
}
