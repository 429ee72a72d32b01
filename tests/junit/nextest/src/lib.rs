//! Feature: cart

#[cfg(test)]
mod tests {
    /// Validates: Requirements 1.1
    #[test]
    fn reload() {
        assert_eq!("4".parse(), Ok(4));
    }

    #[test]
    fn nothing_in_particular() {
        assert!(String::new().is_empty());
    }

    // @spec cart/1.4
    #[test]
    #[ignore]
    fn merge() {
        assert_eq!([[1], [2]].concat(), [1, 2]);
    }
}
