<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="1" errors="0" time="0.045752702">
    <testsuite name="cart.test.js" timestamp="2026-12-25T21:46:55.268Z" tests="6" failures="1" errors="0" skipped="1" time="0.045752702">
        <testcase classname="cart.test.js" name="reloading &gt; keeps 1 items" time="0.003248522">
        </testcase>
        <testcase classname="cart.test.js" name="reloading &gt; keeps 4 items" time="0.000302728">
        </testcase>
        <testcase classname="cart.test.js" name="stock &gt; drops what&apos;s sold out" time="0.019004566">
            <failure message="expected [ &apos;pear&apos; ] to not include &apos;pear&apos;" type="AssertionError">
AssertionError: expected [ &apos;pear&apos; ] to not include &apos;pear&apos;
 ❯ cart.test.js:16:26
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="stock &gt; does nothing in particular" time="0.001017558">
        </testcase>
        <testcase classname="cart.test.js" name="cart/1.3 lowers the total" time="0.000444203">
        </testcase>
        <testcase classname="cart.test.js" name="merges carts" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
