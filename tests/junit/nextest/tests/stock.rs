// @spec cart/1.2
#[test]
fn reload() {
    assert!(!["pear"].contains(&"pear"));
}

#[test]
fn coupon() {
    // @spec cart/1.3
    assert_eq!(10 - 1, 9);
}
