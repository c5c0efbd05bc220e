//! A call's path, and what it takes and gives.
//!
//! prost reads `()` as a message with no field, and `String` or `bool` as one with just that, at number 1.

use std::marker::PhantomData;

pub struct Call<Request, Response> {
    pub path: &'static str,
    messages: PhantomData<fn(Request) -> Response>,
}

impl<Request, Response> Call<Request, Response> {
    pub const fn new(path: &'static str) -> Self {
        Self { path, messages: PhantomData }
    }
}

/// Declares a constant for each call of a service:
/// `service!(pub calls of "v1.Greeter" { GREET = "Greet": String => (); })`.
#[macro_export]
macro_rules! service {
    ($visibility:vis calls of $service:literal { $($constant:ident = $name:literal: $request:ty => $response:ty;)* }) => {$(
        $visibility const $constant: $crate::Call<$request, $response> =
            $crate::Call::new(concat!("/", $service, "/", $name));
    )*};
}
