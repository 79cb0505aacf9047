//! The three states that every comparison is about.

use std::ops::{Index, IndexMut};

/// One of the three states of a field or file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Installed,
    Live,
    Target,
}

/// One value for each of the three states of a field or file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sides<T> {
    /// What the bundle said when it was last reconciled: the common ancestor.
    pub installed: T,
    /// What is there now, with the operator's edits.
    pub live: T,
    /// What the bundle says now.
    pub target: T,
}

impl<T> Sides<T> {
    pub(crate) fn from_fn(value: impl FnMut(Side) -> T) -> Self {
        Sides::from_array([Side::Installed, Side::Live, Side::Target].map(value))
    }

    pub(crate) fn from_array([installed, live, target]: [T; 3]) -> Self {
        Sides {
            installed,
            live,
            target,
        }
    }

    pub(crate) fn map<U>(self, change: impl FnMut(T) -> U) -> Sides<U> {
        Sides::from_array(self.into_array().map(change))
    }

    pub(crate) fn map_in_parallel<U: Send>(self, change: impl Fn(T) -> U + Sync) -> Sides<U>
    where
        T: Send,
    {
        let others = || rayon::join(|| change(self.live), || change(self.target));
        let (installed, (live, target)) = rayon::join(|| change(self.installed), others);
        Sides::from_array([installed, live, target])
    }

    pub(crate) fn as_ref(&self) -> Sides<&T> {
        Sides::from_array([&self.installed, &self.live, &self.target])
    }

    pub(crate) fn into_array(self) -> [T; 3] {
        [self.installed, self.live, self.target]
    }
}

impl<T, E> Sides<Result<T, E>> {
    pub(crate) fn transpose(self) -> Result<Sides<T>, E> {
        Ok(Sides::from_array([
            self.installed?,
            self.live?,
            self.target?,
        ]))
    }
}

impl<T> Sides<Option<T>> {
    /// A value that one side has, and no other.
    pub(crate) fn only(side: Side, value: T) -> Self {
        let mut sides = Sides::from_fn(|_| None);
        sides[side] = Some(value);
        sides
    }

    /// Every side that has a value.
    pub(crate) fn present(self) -> impl Iterator<Item = T> {
        self.into_array().into_iter().flatten()
    }

    /// The three values, if every side has one.
    pub(crate) fn all_present(self) -> Option<Sides<T>> {
        Some(Sides::from_array([
            self.installed?,
            self.live?,
            self.target?,
        ]))
    }

    /// Changes each value that is present.
    pub(crate) fn each<U>(self, mut change: impl FnMut(T) -> U) -> Sides<Option<U>> {
        self.map(|value| value.map(&mut change))
    }

    pub(crate) fn filter(self, keep: impl Fn(&T) -> bool) -> Sides<Option<T>> {
        self.map(|value| value.filter(&keep))
    }

    /// The rule for layout, which never conflicts: the target's if only the target changed it, else live's.
    pub(crate) fn layout_side(&self) -> Option<Side>
    where
        T: PartialEq,
    {
        match (&self.installed, &self.live, &self.target) {
            (Some(installed), Some(live), Some(target)) if installed == live && target != live => {
                Some(Side::Target)
            }
            (_, Some(_), _) => Some(Side::Live),
            (_, None, Some(_)) => Some(Side::Target),
            (_, None, None) => None,
        }
    }

    /// The value on [`Self::layout_side`].
    pub(crate) fn layout(&self) -> Option<T>
    where
        T: PartialEq + Copy,
    {
        self[self.layout_side()?]
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Installed => &self.installed,
            Side::Live => &self.live,
            Side::Target => &self.target,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Installed => &mut self.installed,
            Side::Live => &mut self.live,
            Side::Target => &mut self.target,
        }
    }
}
