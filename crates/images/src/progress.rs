//! Reports on a pull or an import, for whoever draws the bars.

/// Hears of each layer that has to be read; those already in the store are not mentioned.
///
/// `layer` tells the layers of one pull or import apart. Calls come from several threads, and should be quick.
/// After a failure, layers that were started are not finished.
pub trait Progress: Send + Sync {
    /// `name` is short and fit to print. `size` is the number of bytes to read.
    fn started(&self, layer: usize, name: &str, size: u64);
    /// `position` bytes have been read in all.
    fn advanced(&self, layer: usize, position: u64);
    fn finished(&self, layer: usize);
}

/// Reports to nobody.
impl Progress for () {
    fn started(&self, _: usize, _: &str, _: u64) {}
    fn advanced(&self, _: usize, _: u64) {}
    fn finished(&self, _: usize) {}
}
