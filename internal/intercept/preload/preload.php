<?php
require __DIR__ . '/curl.php';
if (get_cfg_var('paytwice.own_preload_file')) {
    require get_cfg_var('paytwice.own_preload_file');
}
