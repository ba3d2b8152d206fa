//! Delimiter repair in process, with no transport around it.

use std::cell::RefCell;
use std::io::BufRead;

use clj_mcp::analysis::{repair_alone, repair_observed};

use crate::table::{Bench, cell, sample, timed};

const FORM: &str = r#"(defn checkout
  "Prices a cart, and records the order."
  [db {:keys [items coupon] :as cart}]
  (let [prices (map (fn [item] (* (:count item) (price db (:id item)))) items)
        total (reduce + 0 prices)
        discount (if (valid? coupon) (* total (:rate coupon)) 0)]
    (when (empty? items)
      (throw (ex-info "The cart is empty" {:cart cart})))
    (-> cart
        (assoc :total (- total discount))
        (update :history conj :priced)
        (save! db))))
"#;

pub fn run(_: &Bench) {
    let unclosed = FORM.replace("db))))", "db))");
    println!("| Repair | Median, ms |\n|---|--:|");
    for (label, text) in [
        ("One line, closers missing at the end", "(reduce + (map inc (range 10".into()),
        ("12 lines, closers missing at the end", unclosed.clone()),
        ("12 lines, a spare closer at a line's end", FORM.replace("0 prices)", "0 prices))")),
        ("12 lines, a closer missing within a line", FORM.replace("(:count item)", "(:count item")),
        ("One broken form in 2,400 lines", [FORM.repeat(100), unclosed, FORM.repeat(99)].concat()),
    ] {
        println!(
            "| {label} | {} |",
            cell(sample(|| timed(|| assert!(matches!(repair_alone("a.clj".as_ref(), &text), Ok(Some(_)))))))
        );
    }
}

/// Serves `fit_signs.py`. For each text of the input it prints a line of signs for each broken form, and the repaired
/// text. A NUL ends each text, and the signs.
pub fn print_signs() {
    for text in std::io::stdin().lock().split(0) {
        let (text, lines) = (text.unwrap(), RefCell::new(Vec::new()));
        let observe = |signs: &[String]| lines.borrow_mut().push(signs.join(" "));
        let repaired = repair_observed("a.clj".as_ref(), &String::from_utf8_lossy(&text), Some(&observe));
        print!("{}\0{}\0", lines.take().join("\n"), repaired.ok().flatten().map(|it| it.text).unwrap_or_default());
    }
}
