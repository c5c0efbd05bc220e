//! The annotations by which a pod asks for its traffic to be limited.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use minke_cni::Bandwidth;

use crate::error::invalid;

pub(super) const ANNOTATIONS: [&str; 2] = ["kubernetes.io/ingress-bandwidth", "kubernetes.io/egress-bandwidth"];
const PREFIXES: [(&str, &str); 5] = [("k", "Ki"), ("M", "Mi"), ("G", "Gi"), ("T", "Ti"), ("P", "Pi")];
const REASONABLE: RangeInclusive<f64> = 1e3..=1e15;

pub(super) fn read(annotations: &BTreeMap<String, String>) -> Result<Bandwidth> {
    let [ingress, egress] = ANNOTATIONS.map(|name| {
        let refusal = |text| invalid(format!("{name}: {text:?} is not a number of bits a second from 1k to 1P"));
        annotations.get(name).map(|text| bits_per_second(text).ok_or_else(|| refusal(text))).transpose()
    });
    Ok(Bandwidth { ingress: ingress?, egress: egress? })
}

fn bits_per_second(text: &str) -> Option<u64> {
    let prefixed = PREFIXES.into_iter().zip(1..).find_map(|((decimal, binary), power)| {
        let strip = |suffix, base: f64| Some((text.strip_suffix(suffix)?, base.powi(power)));
        strip(decimal, 1000.0).or(strip(binary, 1024.0))
    });
    let (number, scale) = prefixed.unwrap_or((text, 1.0));
    let rate = number.parse::<f64>().ok()? * scale;
    REASONABLE.contains(&rate).then_some(rate.round() as u64)
}

#[cfg(test)]
mod tests {
    use super::bits_per_second;

    #[test]
    fn a_rate_is_a_quantity_within_reason() {
        for (text, rate) in [("1k", 1000), ("1.1M", 1_100_000), ("2Ki", 2048), ("1e6", 1_000_000), ("5000", 5000)] {
            assert_eq!(bits_per_second(text), Some(rate), "{text}");
        }
        for text in ["", "M", "999", "2P", "-1M", "1K", "NaN", "inf", "1 M"] {
            assert_eq!(bits_per_second(text), None, "{text}");
        }
    }
}
