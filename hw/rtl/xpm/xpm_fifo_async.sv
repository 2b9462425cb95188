// A model of AMD's FIFO with two clocks.
module xpm_fifo_async #(
    parameter FIFO_WRITE_DEPTH = 2048, WRITE_DATA_WIDTH = 32, READ_DATA_WIDTH = WRITE_DATA_WIDTH,
    parameter READ_MODE = "std", FIFO_READ_LATENCY = 1, PROG_FULL_THRESH = 10, PROG_EMPTY_THRESH = 10,
    parameter FULL_RESET_VALUE = 0, DOUT_RESET_VALUE = "0", WR_DATA_COUNT_WIDTH = 1, RD_DATA_COUNT_WIDTH = 1,
    parameter CDC_SYNC_STAGES = 2,
    // The model ignores these. They only guide synthesis, or turn on features that it always has.
    // verilator lint_off UNUSEDPARAM
    parameter FIFO_MEMORY_TYPE = "auto", ECC_MODE = "no_ecc", USE_ADV_FEATURES = "0707", CASCADE_HEIGHT = 0,
    parameter SIM_ASSERT_CHK = 0, EN_SIM_ASSERT_ERR = "warning", WAKEUP_TIME = 0, RELATED_CLOCKS = 0
    // verilator lint_on UNUSEDPARAM
) (
    input  logic rst, wr_clk, rd_clk, wr_en, rd_en, sleep, injectsbiterr, injectdbiterr,
    input  logic [WRITE_DATA_WIDTH-1:0] din,
    output logic [READ_DATA_WIDTH-1:0] dout,
    output logic full, almost_full, prog_full, wr_ack, overflow, wr_rst_busy,
    output logic empty, almost_empty, prog_empty, data_valid, underflow, rd_rst_busy, sbiterr, dbiterr,
    output logic [WR_DATA_COUNT_WIDTH-1:0] wr_data_count,
    output logic [RD_DATA_COUNT_WIDTH-1:0] rd_data_count
);
  `include "xclhost_xpm.svh"

  int written, readable;

  xclhost_fifo #(
      .Depth(FIFO_WRITE_DEPTH),
      .WriteBits(WRITE_DATA_WIDTH),
      .ReadBits(READ_DATA_WIDTH),
      .FallsThrough(is(text_t'(READ_MODE), "fwft")),
      .ReadLatency(FIFO_READ_LATENCY),
      .Crossing(CDC_SYNC_STAGES == 0 ? 0 : CDC_SYNC_STAGES + 1),
      .FullThreshold(PROG_FULL_THRESH),
      .EmptyThreshold(PROG_EMPTY_THRESH),
      .FullInReset(FULL_RESET_VALUE != 0),
      .ResetValue(READ_DATA_WIDTH'(from_hex(text_t'(DOUT_RESET_VALUE))))
  ) fifo (.*);

  // If a count's port is too narrow for it, the count's lowest bits are dropped.
  function automatic int shown(int count, int depth, int bits);
    return count >> ($clog2(depth) + 1 > bits ? $clog2(depth) + 1 - bits : 0);
  endfunction

  localparam int ReadDepth = FIFO_WRITE_DEPTH * WRITE_DATA_WIDTH / READ_DATA_WIDTH;
  assign wr_data_count = WR_DATA_COUNT_WIDTH'(shown(written, FIFO_WRITE_DEPTH, WR_DATA_COUNT_WIDTH));
  assign rd_data_count = RD_DATA_COUNT_WIDTH'(shown(readable, ReadDepth, RD_DATA_COUNT_WIDTH));
  assign {sbiterr, dbiterr} = '0;
  wire unused = &{sleep, injectsbiterr, injectdbiterr};
endmodule
