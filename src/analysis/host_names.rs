//! How Clojure's names are spelt by its hosts: as files, as classes and in JavaScript. Only dashes are accounted for.

/// Gives `my_shop.cart` for `my-shop.cart`. That is a namespace's package on the JVM, and its object in JavaScript.
pub fn munge(name: &str) -> String {
    name.replace('-', "_")
}

/// Gives `my_shop/cart` for `my-shop.cart`.
pub fn resource_stem(namespace: &str) -> String {
    munge(namespace).replace('.', "/")
}

/// The name of the class that a type or protocol has on the JVM.
pub fn class_name(namespace: &str, name: &str) -> String {
    format!("{}.{name}", munge(namespace))
}

/// The namespace and the name of the type or protocol that a class would be.
pub fn split_class(class: &str) -> Option<(String, &str)> {
    class.rsplit_once('.').map(|(package, name)| (package.replace('_', "-"), name))
}

/// The global name that a var of ClojureScript has in JavaScript.
pub fn in_javascript(namespace: &str, name: &str) -> String {
    munge(&format!("{namespace}.{name}"))
}
