-- Bids of each bidder in windows of processing time.
CREATE VIEW timed_bid AS SELECT *, PROCTIME() AS seen FROM bid;

CREATE TABLE results WITH (${SINK}) AS
SELECT bidder, COUNT(*) AS bids, window_start AS opens, window_end AS closes
FROM TABLE(TUMBLE(TABLE timed_bid, DESCRIPTOR(seen), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;
