//! Which physical paths a run may change.

use super::Guard;
use crate::{Invalid, Result};
use globset::{GlobBuilder, GlobMatcher};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use whodid_events::{CanonicalPath, Name};
use whodid_workspace::{Region, Resolved};

/// Where a change stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Inside,
    Tolerated,
    Outside,
}

/// A guard's patterns. They are resolved once, so that a link made during the run widens nothing.
pub(crate) struct WriteScope {
    allowed: Vec<Pattern>,
    tolerated: Vec<Pattern>,
    outputs: Vec<CanonicalPath>,
    /// Each with the folder in it that holds the workspace, and so is no scratch space.
    scratch: Vec<(Pattern, Option<CanonicalPath>)>,
    /// The workspace's `.git`, which only a pattern that starts in it covers.
    git: CanonicalPath,
}

/// All below `base`, or all below what `glob` matches there.
struct Pattern {
    base: CanonicalPath,
    glob: Option<GlobMatcher>,
}

/// Resolves a path as the guard's caller means it, following links, and tells whether it exists.
type Resolve<'a> = &'a dyn Fn(&Path) -> Result<(Resolved, bool)>;

impl WriteScope {
    pub fn new(guard: &Guard, workspace: &CanonicalPath, resolve: Resolve) -> Result<Self> {
        let patterns =
            |texts: &[PathBuf]| texts.iter().map(|text| Pattern::new(text, resolve)).collect::<Result<_>>();
        Ok(Self {
            allowed: patterns(&guard.allowed)?,
            tolerated: patterns(&guard.tolerated)?,
            outputs: guard.outputs.iter().map(|file| Ok(resolve(file)?.0.path)).collect::<Result<_>>()?,
            scratch: Vec::new(),
            git: workspace.join(b".git"),
        })
    }

    /// Adds a traced run's scratch space. One of the `usual` folders that can't be reached is none.
    pub fn add_scratch(
        &mut self,
        guard: &Guard,
        usual: &[PathBuf],
        workspace: &CanonicalPath,
        resolve: Resolve,
    ) -> Result<()> {
        let usual = usual.iter().filter_map(|text| Pattern::new(text, resolve).ok());
        for pattern in usual.map(Ok).chain(guard.scratch.iter().map(|text| Pattern::new(text, resolve))) {
            let pattern = pattern?;
            let below = workspace.below(&pattern.base).filter(|_| pattern.covers(workspace));
            let spared = below
                .and_then(|below| below.split(|&byte| byte == b'/').next())
                .map(|top| pattern.base.join(top));
            self.scratch.push((pattern, spared));
        }
        Ok(())
    }

    pub fn is_scratch(&self, path: &CanonicalPath) -> bool {
        let spares = |spared: &Option<_>| spared.as_ref().is_some_and(|spared| path.is_within(spared));
        self.scratch.iter().any(|(pattern, spared)| pattern.covers(path) && !spares(spared))
    }

    /// Whether `folder` has to exist for some scratch space to.
    pub fn leads_to_scratch(&self, folder: &CanonicalPath) -> bool {
        self.scratch.iter().any(|(pattern, _)| pattern.base.is_within(folder))
    }

    /// Whether `folder` itself may hold something that is in the scope.
    pub fn adjoins(&self, folder: &CanonicalPath) -> bool {
        self.allowed.iter().any(|Pattern { base, glob }| {
            folder.is_within(base) || glob.is_none() && base.parent().as_ref() == Some(folder)
        })
    }

    /// Whether anything at all is outside it.
    pub fn is_limited(&self) -> bool {
        !self.allowed.is_empty()
    }

    pub fn standing(&self, path: &CanonicalPath) -> Standing {
        if self.is_output(path) {
            Standing::Tolerated
        } else if self.contains(path) {
            Standing::Inside
        } else if self.any_covers(&self.tolerated, path) || self.is_scratch(path) {
            Standing::Tolerated
        } else if self.is_limited() {
            Standing::Outside
        } else {
            Standing::Inside
        }
    }

    /// Whether a pattern says that anything may happen in `folder`, so that it need not be seen.
    pub fn excuses(&self, folder: &CanonicalPath) -> bool {
        self.contains(folder) || self.any_covers(&self.tolerated, folder)
    }

    pub fn is_output(&self, path: &CanonicalPath) -> bool {
        self.outputs.contains(path)
    }

    /// Whether `folder` has to exist for something in the scope to be written.
    pub fn needs(&self, folder: &CanonicalPath) -> bool {
        self.allowed.iter().any(|pattern| pattern.base.is_within(folder))
    }

    fn any_covers(&self, patterns: &[Pattern], path: &CanonicalPath) -> bool {
        patterns.iter().any(|pattern| {
            pattern.covers(path) && (!path.is_within(&self.git) || pattern.base.is_within(&self.git))
        })
    }
}

impl Region for WriteScope {
    fn contains(&self, path: &CanonicalPath) -> bool {
        self.any_covers(&self.allowed, path)
    }

    fn reaches(&self, folder: &CanonicalPath) -> bool {
        self.needs(folder) || self.allowed.iter().any(|pattern| folder.is_within(&pattern.base))
    }
}

impl Pattern {
    /// The longest start that exists is taken literally, so that a name such as `app/[id]` is no glob.
    fn new(text: &Path, resolve: Resolve) -> Result<Self> {
        if text.as_os_str().is_empty() {
            return Err(Invalid::Path.into());
        }
        let (mut start, mut rest) = (PathBuf::from("."), text.components());
        while let Some(part) = rest.clone().next() {
            let is_special = part.as_os_str().as_bytes().iter().any(|byte| b"*?[{".contains(byte));
            if is_special && (part.as_os_str().as_bytes().contains(&b'*') || !resolve(&start.join(part))?.1) {
                break;
            }
            start.extend(rest.next());
        }
        let glob = Some(rest.as_path().to_string_lossy()).filter(|glob| !glob.is_empty()).map(|glob| {
            let built = GlobBuilder::new(&glob).literal_separator(true).build();
            built.map_err(|error| Invalid::Glob(Name::new(&glob), Name::new(&error.kind().to_string())))
        });
        Ok(Self { base: resolve(&start)?.0.path, glob: glob.transpose()?.map(|glob| glob.compile_matcher()) })
    }

    fn covers(&self, path: &CanonicalPath) -> bool {
        let Some(below) = path.below(&self.base) else { return false };
        let mut names =
            Path::new(OsStr::from_bytes(below)).ancestors().filter(|name| !name.as_os_str().is_empty());
        self.glob.as_ref().is_none_or(|glob| names.any(|name| glob.is_match(name)))
    }
}
