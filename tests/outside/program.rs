use redlock_runtime::{Client, LockError, LockState, redis_lock};

#[redis_lock("order:<id>", wait = "5s", client = client)]
async fn state_inside(client: &Client, id: u64) -> Result<LockState, LockError> {
    Ok(client.status(&format!("order:{id}")).await?.state)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), LockError> {
    let client = Client::connect("memory://").await?;
    assert_eq!(state_inside(&client, 7).await?, LockState::Held);
    assert_eq!(client.status("order:7").await?.state, LockState::Free);
    println!("An outside project locks with redlock-runtime alone.");
    Ok(())
}
