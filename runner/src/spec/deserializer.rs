//! Hands a [`Node`] to serde, normalised on the way: keys and words match in any letter case, and a
//! single value stands for a list of one. Every error gets the place of its value.
//!
//! serde's `flatten` and `untagged` copy a value before they read it, which loses its place. So a
//! table with several groups of keys is read by [`Node::read_part`], and a value with two forms by
//! [`two_forms!`].

use std::fmt::{self, Display};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_spanned::de::{SpannedDeserializer, is_spanned};

use super::node::{Node, Value};
use super::values::Literal;
use crate::base::diagnostic::{Located, Parsed, SpecError};

impl Node {
    pub fn read<T: DeserializeOwned>(&self) -> Parsed<T> {
        T::deserialize(self).map_err(|error| error.or_at(&self.span))
    }

    /// Reads those of a table's keys that the struct `T` has, and leaves the rest alone.
    pub fn read_part<T: DeserializeOwned>(&self) -> Parsed<T> {
        self.only(keys_of::<T>()).read()
    }
}

impl de::Error for SpecError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing here"))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { span: spanned.span(), value: spanned.into_inner() })
    }
}

impl<'de> IntoDeserializer<'de, SpecError> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = SpecError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        match &self.value {
            Value::Scalar(Literal::Integer(value)) => visitor.visit_i64(*value),
            Value::Scalar(Literal::Float(value)) => visitor.visit_f64(*value),
            Value::Scalar(Literal::Bool(value)) => visitor.visit_bool(*value),
            Value::Scalar(literal) => visitor.visit_string(literal.plain()),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Table(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        let Value::Scalar(Literal::Bool(value)) = self.value else {
            return Err(self.expected("true or false"));
        };
        visitor.visit_bool(value)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        let Value::Scalar(Literal::Text(text)) = &self.value else {
            return Err(self.expected("text in quotes"));
        };
        visitor.visit_str(text)
    }

    /// serde asks for an identifier where a key is a struct's, and for a string where it is a name
    /// that the user chose, whose letter case matters.
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        visitor.visit_string(self.read::<String>()?.trim().to_lowercase())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        visitor.visit_seq(Contents(self.items().iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        let Value::Table(entries) = &self.value else { return Err(self.expected("a table")) };
        let as_node =
            |key: &Located<String>| key.with(Value::Scalar(Literal::Text(key.to_string())));
        let keys: Vec<_> = entries.iter().map(|(key, _)| as_node(key)).collect();
        let in_turn = keys.iter().zip(entries).flat_map(|(key, (_, value))| [key, value]);
        visitor.visit_map(Contents(in_turn))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Parsed<V::Value> {
        if is_spanned(name) {
            return visitor.visit_map(SpannedDeserializer::new(self, self.span.clone()));
        }
        self.check_keys(keys).and_then(|()| self.deserialize_map(visitor))
    }

    /// An enum is one of some words, and errors call it by its serde name. [`two_forms!`] gives no
    /// words: it gets the value itself as the tag, and then the value again.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Parsed<V::Value> {
        if words.is_empty() {
            let twice = Contents([self, self].into_iter());
            return visitor.visit_map(twice);
        }
        visitor.visit_enum(self.read::<Located<String>>()?.choice(name, words)?.into_deserializer())
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct ignored_any
    }
}

/// The items of a list, or the keys and values of a table in turn.
struct Contents<I>(I);

impl<'de, 'a, I: Iterator<Item = &'a Node>> de::SeqAccess<'de> for Contents<I> {
    type Error = SpecError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Parsed<Option<S::Value>> {
        let read = |node: &Node| seed.deserialize(node).map_err(|error| error.or_at(&node.span));
        self.0.next().map(read).transpose()
    }
}

impl<'de, 'a, I: Iterator<Item = &'a Node>> de::MapAccess<'de> for Contents<I> {
    type Error = SpecError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Parsed<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Parsed<S::Value> {
        self.next_key_seed(seed).map(|value| value.expect("every key has a value"))
    }
}

/// This reads a value as the first of two forms if `is_first` says so, and otherwise as the second.
pub struct TwoForms<A, B, T> {
    pub is_first: fn(&Literal) -> bool,
    pub first: fn(A) -> T,
    pub second: fn(B) -> T,
}

impl<'de, A: Deserialize<'de>, B: Deserialize<'de>, T> Visitor<'de> for TwoForms<A, B, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value of a spec")
    }

    fn visit_map<M: de::MapAccess<'de>>(self, mut twice: M) -> Result<T, M::Error> {
        if twice.next_key()?.is_some_and(|literal| (self.is_first)(&literal)) {
            twice.next_value().map(self.first)
        } else {
            twice.next_value().map(self.second)
        }
    }
}

/// Implements `Deserialize` for an enum of two variants through [`TwoForms`].
macro_rules! two_forms {
    ($type:ty: $first:ident if $is_first:expr, else $second:ident) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                use crate::spec::deserializer::TwoForms;
                let forms =
                    TwoForms { is_first: $is_first, first: Self::$first, second: Self::$second };
                from.deserialize_enum("", &[], forms)
            }
        }
    };
}
pub(super) use two_forms;

/// Returns the keys of a struct, which its derived `Deserialize` tells to any deserializer.
pub fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Listener<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Listener<'_> {
        type Error = SpecError;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Parsed<V::Value> {
            Err(SpecError::new("there is nothing to read"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            keys: &'static [&'static str],
            visitor: V,
        ) -> Parsed<V::Value> {
            *self.0 = keys;
            self.deserialize_any(visitor)
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut keys: &[&str] = &[];
    let _ = T::deserialize(Listener(&mut keys));
    keys
}
