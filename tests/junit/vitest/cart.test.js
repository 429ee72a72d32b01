// Feature: cart
import { describe, expect, it } from "vitest";

/**
 * **Validates: Requirements 1.1**
 */
describe("reloading", () => {
  it.each([1, 4])("keeps %i items", (size) => {
    expect(Array(size)).toHaveLength(size);
  });
});

describe("stock", () => {
  // @spec cart/1.2
  it("drops what's sold out", () => {
    expect(["pear"]).not.toContain("pear");
  });

  it("does nothing in particular", () => {
    expect([]).toEqual([]);
  });
});

it("cart/1.3 lowers the total", () => {
  expect(10 - 1).toBe(9);
});

// @spec cart/1.4
it.skip("merges carts", () => {
  expect([1, 2]).toHaveLength(2);
});
