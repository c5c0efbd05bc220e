//! Parsing, printing and arithmetic of quantities.

use minke_fields::Quantity;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn quantities_print_canonically_and_round_up() {
    for (text, canonical, value, milli) in [
        ("0", "0", 0, 0),
        ("0Gi", "0", 0, 0),
        ("0.5", "500m", 1, 500),
        ("+.5", "500m", 1, 500),
        ("2.", "2", 2, 2000),
        ("1000m", "1", 1, 1000),
        ("1000", "1k", 1000, 1_000_000),
        ("-1.5", "-1500m", -2, -1500),
        ("0.1m", "100u", 1, 1),
        ("1e-20", "1e-9", 1, 1),
        ("0.125Gi", "128Mi", 128 << 20, 128_000 << 20),
        ("1.5Ki", "1536", 1536, 1_536_000),
        ("0.1Ki", "102400m", 103, 102_400),
        ("1024Ki", "1Mi", 1 << 20, 1000 << 20),
        ("12e6", "12e6", 12_000_000, 12_000_000_000),
        ("1E2", "100", 100, 100_000),
        ("1E", "1E", 1_000_000_000_000_000_000, i64::MAX),
        ("1.00000000000000000000000000000000000000000001", "1000000001n", 2, 1001),
        ("8Ei", "9223372036854775807", i64::MAX, i64::MAX),
        ("1e2147483647", "9223372036854775807", i64::MAX, i64::MAX),
    ] {
        let parsed = quantity(text);
        assert_eq!((&*parsed.to_string(), parsed.value(), parsed.milli_value()), (canonical, value, milli), "{text}");
        assert_eq!(quantity(canonical), parsed);
    }
}

#[test]
fn malformed_quantities_are_refused() {
    for text in ["", ".", "Mi", "1K", "1MB", "1 Gi", "1gi", "1.2.3", "1e", "1e1.5", "--1", "0x10", "1,5", "١"] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn arithmetic_is_exact_across_notations() {
    assert_eq!(quantity("0.1") + quantity("0.2"), quantity("300m"));
    assert_eq!((Quantity::ZERO + quantity("1Gi") + quantity("512Mi")).to_string(), "1536Mi");
    assert_eq!(quantity("1G").max(quantity("1Gi")).value(), 1 << 30);
    assert_eq!((quantity("7Ei") + quantity("7Ei")).value(), i64::MAX);
}

#[test]
fn whatever_parses_prints_as_the_same_amount() {
    const PIECES: [&str; 18] =
        ["0", "1", "7", "000", "1024", "99999999999", ".", "-", "+", "e", "E", "n", "m", "G", "Ki", "Ei", "é", " "];
    let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..50_000 {
        let text: String = (0..random.usize(..7)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        let Ok(amount) = text.parse::<Quantity>() else { continue };
        parsed += 1;
        assert_eq!(quantity(&amount.to_string()), amount, "{text}");
        assert_eq!(amount.round_to_milli().milli_value(), amount.milli_value(), "{text}");
        assert_eq!((amount + amount).cmp(&Quantity::ZERO), amount.value().cmp(&0), "{text}");
    }
    assert!(parsed > 2000, "only {parsed} parsed");
}
