//! Finds out whether a server is there and lets us in, without downloading anything.

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use underpin_base::Result;

use super::Client;
use super::fault::Fault;

impl Client {
    /// A server that does not list its folders answers 403 or 404 for them, and that counts as there.
    pub fn reach(&self, url: &str) -> Result<StatusCode> {
        let response = self.ask(reqwest::Method::GET, url, None, &HeaderMap::new());
        let response = response.map_err(|fault| fault.error)?;
        match response.status() {
            status if status.is_success() || matches!(status.as_u16(), 403 | 404) => Ok(status),
            _ => Err(Fault::of_status(&response).error),
        }
    }
}
