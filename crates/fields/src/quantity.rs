//! Exact amounts of a resource, such as `100m` or `1.5Gi`.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity as QuantityText;

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = UNIT / 1000;
const MAX_NANOS: i128 = i64::MAX as i128 * UNIT;
/// Suffixes for 10⁻⁹, 10⁻⁶ and so on.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Suffixes for 1024¹, 1024² and so on.
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount, exact to 10⁻⁹ and capped at ±(2⁶³ − 1). Finer input is rounded away from zero.
///
/// Comparisons go by value. `Display` gives the canonical form, in the notation that the amount was written in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// The text is not a quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a quantity is a number with an optional suffix (m, k, M, G, T, Ki, Mi, Gi, Ti), such as 500m, 2 or 128Mi")]
pub struct QuantityError;

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self { nanos: 0, notation: Notation::Decimal };

    /// It is written in the largest binary unit that is exact.
    pub fn of_bytes(bytes: impl Into<i128>) -> Self {
        Self { nanos: bytes.into().saturating_mul(UNIT).clamp(-MAX_NANOS, MAX_NANOS), notation: Notation::Binary }
    }

    /// The amount in whole units (bytes, cores), rounded away from zero.
    pub fn value(self) -> i64 {
        self.count(UNIT)
    }

    /// The amount in thousandths, rounded away from zero; saturates.
    pub fn milli_value(self) -> i64 {
        self.count(MILLI)
    }

    /// Whether the amount is zero.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// The amount as a resource list stores it: rounded away from zero to a thousandth.
    pub fn round_to_milli(self) -> Self {
        Self { nanos: self.steps(MILLI) * MILLI, ..self }
    }

    fn count(self, step: i128) -> i64 {
        self.steps(step).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    fn steps(self, step: i128) -> i128 {
        (self.nanos.abs() + step - 1) / step * self.nanos.signum()
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(QuantityError);
        }
        let (notation, factor, exponent) = if let Some(index) = DECIMAL_SUFFIXES.iter().position(|s| *s == suffix) {
            (Notation::Decimal, 1, 3 * index as i64 - 9)
        } else if let Some(index) = BINARY_SUFFIXES.iter().position(|s| *s == suffix) {
            (Notation::Binary, 1024 << (10 * index), 0)
        } else {
            let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse::<i32>().ok());
            (Notation::Exponent, 1, exponent.ok_or(QuantityError)?.into())
        };
        let digits = whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));
        let nanos = scale(digits, factor, exponent + 9 - fraction.len() as i64);
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, notation })
    }
}

/// `digits × factor × 10^exponent`, rounded up and capped. Long multiplication keeps it exact for any number of digits.
fn scale(digits: impl DoubleEndedIterator<Item = i128>, factor: i128, exponent: i64) -> i128 {
    let at_place = |amount: i128, place: i64| amount.saturating_mul(10i128.saturating_pow(place.clamp(0, 38) as u32));
    let (mut total, mut carry, mut inexact, mut place) = (0i128, 0, false, exponent);
    let mut digits = digits.rev();
    while let Some(digit) = digits.next().or((carry > 0).then_some(0)) {
        carry += digit * factor;
        if place < 0 {
            inexact |= carry % 10 > 0;
        } else {
            total = total.saturating_add(at_place(carry % 10, place));
        }
        carry /= 10;
        place += 1;
    }
    total.saturating_add(inexact.into()).min(MAX_NANOS)
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("0");
        }
        // Divides out `base` as often as it goes, up to `most` times.
        let reduce = |mut number: i128, base: i128, most: usize| {
            let mut times = 0;
            while number % base == 0 && times < most {
                number /= base;
                times += 1;
            }
            (number, times)
        };
        if self.notation == Notation::Binary && self.nanos % UNIT == 0 && self.nanos.abs() >= 1024 * UNIT {
            return match reduce(self.nanos / UNIT, 1024, BINARY_SUFFIXES.len()) {
                (number, 0) => write!(f, "{number}"),
                (number, times) => write!(f, "{number}{}", BINARY_SUFFIXES[times - 1]),
            };
        }
        let (number, times) = reduce(self.nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
        match 3 * times as i32 - 9 {
            exponent if exponent != 0 && self.notation == Notation::Exponent => write!(f, "{number}e{exponent}"),
            _ => write!(f, "{number}{}", DECIMAL_SUFFIXES[times]),
        }
    }
}

impl TryFrom<&QuantityText> for Quantity {
    type Error = QuantityError;

    fn try_from(text: &QuantityText) -> Result<Self, QuantityError> {
        text.0.parse()
    }
}

impl From<Quantity> for QuantityText {
    fn from(quantity: Quantity) -> Self {
        Self(quantity.to_string())
    }
}

impl From<i64> for Quantity {
    fn from(units: i64) -> Self {
        Self { nanos: (i128::from(units) * UNIT).max(-MAX_NANOS), notation: Notation::Decimal }
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        Self { nanos: (self.nanos + other.nanos).clamp(-MAX_NANOS, MAX_NANOS), notation }
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}
